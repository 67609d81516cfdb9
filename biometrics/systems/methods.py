"""Every method by name."""

import inspect
from typing import TypeVar

from biometrics.errors import InputError
from biometrics.systems import classical, features, neural, preprocessing, scoring
from biometrics.systems.parts import BackEnd, Encoder, FrontEnd, Part
from biometrics.systems.pooling import Frames, Statistics
from biometrics.systems.recipe import Step, suggestion

METHODS: dict[str, type[Part]] = {
    "statistics": Statistics,
    "frames": Frames,
    **preprocessing.METHODS,
    **features.METHODS,
    **classical.METHODS,
    **neural.METHODS,
    **scoring.METHODS,
}
_ROLES: dict[type[Part], str] = {FrontEnd: "front end", Encoder: "encoder", BackEnd: "back end"}

Role = TypeVar("Role", bound=Part)


def build(step: Step, role: type[Role], inputs: int) -> Role:
    known = {name: method for name, method in METHODS.items() if issubclass(method, role)}
    if (method := known.get(step.name)) is None:
        raise InputError(
            f"there is no {_ROLES[role]} {step.name!r}{suggestion(step.name, list(known))}; "
            f"choose from {', '.join(known)}"
        )
    try:
        return method(inputs, **step.options)
    except (TypeError, ValueError) as error:
        options = ", ".join(list(inspect.signature(method).parameters)[1:]) or "none"
        raise InputError(f"{step.name} cannot be built ({error}); its options are: {options}") from error
