"""Every method by the name that recipes use for it."""

import inspect
from typing import TypeVar

from voxseal_biometrics.training import classical, features, neural, preprocessing, scoring
from voxseal_biometrics.training.components import BackEnd, Component, Encoder, FrontEnd
from voxseal_biometrics.training.recipe import Step, suggestion
from voxseal_errors import InputError

METHODS: dict[str, type[Component]] = {
    **preprocessing.METHODS,
    **features.METHODS,
    **classical.METHODS,
    **neural.METHODS,
    **scoring.METHODS,
}
_ROLES: dict[type[Component], str] = {FrontEnd: "front end", Encoder: "encoder", BackEnd: "back end"}
_TYPES = {int: "a whole number", float: "a number", bool: "true or false", str: "a name in quotes"}

Role = TypeVar("Role", bound=Component)


def build_component(step: Step, role: type[Role], inputs: int) -> Role:
    """Construct the method that `step` names, which must be a `role`, with the step's options."""
    known = {name: method for name, method in METHODS.items() if issubclass(method, role)}
    if (method := known.get(step.name)) is None:
        raise InputError(
            f"there is no {_ROLES[role]} {step.name!r}{suggestion(step.name, list(known))}; "
            f"choose from {', '.join(known)}"
        )
    parameters = inspect.signature(method).parameters
    for name, value in step.options.items():
        # A neural encoder has no such annotations: `TrainingConfig` checks its options.
        wanted = parameters[name].annotation if name in parameters else None
        if wanted in _TYPES and type(value) not in ((float, int) if wanted is float else (wanted,)):
            raise InputError(f"`{name}` of {step.name} is {value!r}; choose {_TYPES[wanted]}")
    try:
        return method(inputs, **step.options)
    except (TypeError, ValueError) as error:
        options = ", ".join(list(parameters)[1:]) or "none"
        raise InputError(f"{step.name} cannot be built ({error}); its options are: {options}") from error
