"""The options that every neural encoder takes. docs/training.md explains them."""

from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from voxseal_biometrics.training.components import MAX_STEPS
from voxseal_biometrics.training.trainer.objectives import OBJECTIVES
from voxseal_errors import InputError

Proportion = Annotated[float, Field(ge=0, le=1)]


class TrainingConfig(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True, allow_inf_nan=False)

    width: int = Field(128, ge=2, le=4096)
    channels: int = Field(96, ge=2, le=4096)
    keep: float = Field(1, gt=0, le=1)

    objective: str = "angular-margin"
    margin: float | None = Field(None, ge=0, le=2)
    steps: int = Field(700, ge=0, le=MAX_STEPS)
    pretraining: int = Field(0, ge=0, le=MAX_STEPS)
    rate: float | None = Field(None, gt=0)
    batch: int = Field(64, ge=8, le=8192)
    seconds: float = Field(0.5, ge=0.25, le=12)

    noise: Proportion = 0.3
    room: Proportion = 0.1
    phone: Proportion = 0.05
    speed: Proportion = 0.6

    non_speech: float = Field(0, ge=0, le=0.5)
    text: float = Field(0, ge=0)
    distil: Proportion = 0
    curriculum: int = Field(0, ge=0, le=100)

    @field_validator("objective")
    @classmethod
    def _check_objective(cls, name: str) -> str:
        if name not in OBJECTIVES:
            raise ValueError(f"choose from {', '.join(OBJECTIVES)}")
        return name

    @field_validator("margin")
    @classmethod
    def _check_margin(cls, margin: float | None, known: ValidationInfo) -> float | None:
        if margin and (name := known.data.get("objective")) and not OBJECTIVES[name].margin:
            raise ValueError(f"{name} has no margin")
        return margin

    @classmethod
    def of(cls, options: Mapping[str, object]) -> Self:
        try:
            return cls.model_validate(options)
        except ValidationError as error:
            first = error.errors()[0]
            known = first["type"] != "extra_forbidden"
            reason = first["msg"] if known else f"a network takes only {', '.join(cls.model_fields)}"
            raise InputError(
                f"the option {first['loc'][0]} cannot be used ({reason}); correct the recipe"
            ) from None
