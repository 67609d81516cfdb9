"""One measured figure, beside its peer's and its target."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    name: str
    """What was measured, with its unit."""
    value: float
    peer: float | None = None
    at_most: float | None = None
    at_least: float | None = None

    @property
    def target(self) -> float | None:
        return self.at_least if self.at_most is None else self.at_most

    @property
    def met(self) -> bool | None:
        if self.at_most is not None:
            return bool(self.value <= self.at_most)
        return None if self.at_least is None else bool(self.value >= self.at_least)
