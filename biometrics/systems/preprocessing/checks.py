"""What stages ask of their options and their place in a chain."""

from biometrics.errors import InputError


def within(name: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise InputError(f"`{name}` is {value}; choose a value from {least} to {most}")


def whole(name: str, value: int, least: int, most: int) -> None:
    if not isinstance(value, int):
        raise InputError(f"`{name}` is {value!r}; choose a whole number")
    within(name, value, least, most)


def odd(name: str, value: int, most: int) -> None:
    whole(name, value, 3, most)
    if value % 2 == 0:
        raise InputError(f"`{name}` is {value}; choose an odd number, so that it has a middle")


def waveform(inputs: int) -> None:
    if inputs != 1:
        raise InputError("this stage takes a waveform; put it before framing and features")
