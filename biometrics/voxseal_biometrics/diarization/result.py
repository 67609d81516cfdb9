"""Who spoke when, and its forms as text."""

from dataclasses import asdict, dataclass
from itertools import count


@dataclass(frozen=True, order=True)
class Turn:
    start: float
    end: float
    speaker: str


@dataclass(frozen=True)
class Speaker:
    name: str
    seconds: float
    named: bool
    """Whether reference clips gave the name."""


@dataclass(frozen=True)
class Diarization:
    seconds: float
    speakers: tuple[Speaker, ...]
    """In the order in which they first speak."""
    turns: tuple[Turn, ...]
    """In order. Two overlap only when they are on different channels."""

    def as_dict(self) -> dict[str, object]:
        return asdict(self)

    def rttm(self, recording: str = "audio") -> str:
        """NIST's format. It has no quoting, so whatever would break a field becomes an underscore."""
        fields: dict[str, str] = {}
        # A name that needs no change keeps its spelling, and the others make way.
        for name in sorted(
            (speaker.name for speaker in self.speakers), key=lambda name: _field(name) != name
        ):
            spellings = (_field(name) + (f"_{number}" if number > 1 else "") for number in count(1))
            fields[name] = next(field for field in spellings if field not in fields.values())
        return "".join(
            f"SPEAKER {_field(recording)} 1 {turn.start:.3f} {turn.end - turn.start:.3f} "
            f"<NA> <NA> {fields[turn.speaker]} <NA> <NA>\n"
            for turn in self.turns
        )


def _field(name: str) -> str:
    return (
        "".join(letter if letter.isprintable() and letter not in ' ";<>' else "_" for letter in name) or "_"
    )
