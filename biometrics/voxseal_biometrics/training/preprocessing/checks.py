"""What methods ask of their options and their place in a chain."""

from voxseal_errors import InputError

MOST_STEPS = 10_000_000


def within(name: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise InputError(f"`{name}` is {value}; choose a value from {least} to {most}")


def schedule(steps: int, rate: float) -> None:
    within("steps", steps, 0, MOST_STEPS)
    within("rate", rate, 1e-9, 1)


def odd(name: str, value: int, most: int) -> None:
    within(name, value, 3, most)
    if value % 2 == 0:
        raise InputError(f"`{name}` is {value}; choose an odd number, so that it has a middle")


def waveform(inputs: int) -> None:
    if inputs != 1:
        raise InputError("this stage takes a waveform; put it before framing and features")
