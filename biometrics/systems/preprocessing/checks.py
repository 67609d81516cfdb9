"""What stages ask of their options and their place in a chain."""

from biometrics.errors import InputError


def within(name: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise InputError(f"`{name}` is {value}; choose a value from {least} to {most}")


def odd(name: str, value: int, most: int) -> None:
    if value not in range(3, most + 1, 2):
        raise InputError(f"`{name}` is {value}; choose an odd number from 3 to {most}")


def waveform(inputs: int) -> None:
    if inputs != 1:
        raise InputError("this stage takes a waveform; put it before framing and features")
