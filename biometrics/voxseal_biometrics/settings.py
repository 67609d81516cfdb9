"""The voice engine's settings, read from VOXSEAL_* environment variables."""

from pathlib import Path

from platformdirs import user_cache_path
from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict


class VoiceSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="VOXSEAL_", env_ignore_empty=True)

    model: str | None = None
    """A built-in model's name, or a model pack's folder."""
    weights: Path | None = None
    """A checkpoint file already on disk."""
    cache: Path = Field(default_factory=lambda: user_cache_path("voxseal"))
    """Where downloads and ONNX graphs are kept."""


class HubSettings(VoiceSettings):
    modelscope: str = "https://www.modelscope.cn"
    """ModelScope, or a mirror with the same paths."""
