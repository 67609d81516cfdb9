"""The speaker encoders, by name. Importing this does not import torch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from voxseal_biometrics.downloads import Source, WebFile, WheelFile
from voxseal_biometrics.settings import VoiceSettings

if TYPE_CHECKING:
    from voxseal_biometrics.encoders.network import Network

Activations = Mapping[str, NDArray[Any]]
"""What `activations.measure` returns."""


@dataclass(frozen=True)
class Encoder:
    """An architecture: the torch network `class_name` in this package's NAME.py, and NAME_graph.py."""

    name: str
    class_name: str
    published: Callable[[], Source]
    """Where its makers publish their checkpoint."""

    def network(self, checkpoint: Path) -> "Network":
        architecture: type[Network] = getattr(import_module(f"{__name__}.{self.name}"), self.class_name)
        return architecture.from_checkpoint(checkpoint)

    def write_graph(self, checkpoint: Path, activations: Activations, path: Path) -> None:
        import_module(f"{__name__}.{self.name}_graph").write(self.network(checkpoint), activations, path)


class HubSettings(VoiceSettings):
    modelscope: str = "https://www.modelscope.cn"
    """ModelScope, or a mirror with the same paths."""


def _campplus() -> Source:
    model = f"{HubSettings().modelscope.rstrip('/')}/models/iic/speech_campplus_sv_zh_en_16k-common_advanced"
    sha256 = "92f29b94e6948786a26778c9e302525d185bb08c8b9f5252ed98776902840199"
    return WebFile(f"{model}/resolve/v1.0.0/campplus_cn_en_common.pt", sha256)


def _ge2e() -> Source:
    sha256 = "39373b86598fa3da9fcddee6142382efe09777e8d37dc9c0561f41f0070f134e"
    return WheelFile("resemblyzer==0.1.4", "resemblyzer/pretrained.pt", sha256)


ENCODERS = {
    "campplus": Encoder("campplus", "CamPlusPlus", _campplus),
    "ge2e": Encoder("ge2e", "Ge2e", _ge2e),
}
