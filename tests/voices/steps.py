"""The words that stories are made of. A step prints as the code that makes it, so a failure can join the table."""

from dataclasses import dataclass, field
from enum import Enum, auto


@dataclass(frozen=True)
class Act:
    """`verb` is a method of `World`. It must succeed."""

    device: str
    verb: str
    options: dict = field(default_factory=dict)

    def __repr__(self):
        return f"{self.device}.{self.verb}({', '.join(f'{k}={v!a}' for k, v in self.options.items())})"


@dataclass(frozen=True)
class Tries:
    """It may fail, and then nothing was promised about what it would have changed."""

    act: Act

    def __repr__(self):
        return f"Tries({self.act})"


@dataclass(frozen=True)
class Fails:
    """It must raise this error. Nothing was promised about what it would have changed."""

    act: Act
    error: type

    def __repr__(self):
        return f"{type(self).__name__}({self.act}, {self.error.__name__})"


class Refused(Fails):
    """It must raise this error, and change nothing."""


class Fate(Enum):
    """Of a request that was stopped. Other steps happen before it arrives, except with SLOW_REPLY."""

    DELAYED = auto()
    SLOW_REPLY = auto()
    LOST = auto()
    """So is every later request of its kind, in this step. At "confirm", the person cancels."""
    REPLY_LOST = auto()
    CRASH = auto()
    """The device dies, and the request never arrives. At "confirm", the person reloads the page."""
    ARRIVES_AFTER_CRASH = auto()

    def __repr__(self):
        return f"Fate.{self.name}"


@dataclass(frozen=True)
class Interrupted:
    """Tries the act, and stops it at a point (see gateway.py) while the steps in `meanwhile` happen."""

    act: Act
    point: str
    fate: Fate
    meanwhile: tuple = ()

    def __repr__(self):
        return f"Interrupted({self.act}, {self.point!r}, {self.fate!r}, {list(self.meanwhile)})"


class Device:
    def __init__(self, name):
        self._name = name

    def __getattr__(self, verb):
        if verb.startswith("_"):
            raise AttributeError(verb)
        return lambda **options: Act(self._name, verb, options)


phone = Device("phone")
"""Every device runs the client under test and has a home of its own, except as said below."""
tab = Device("tab")
"""Another process, or another tab, on the phone."""
laptop = Device("laptop")
"""It runs the other client."""
thief = Device("thief")
"""It runs Python's, which a test can alter."""
spare, guardian, stranger = map(Device, ("spare", "guardian", "stranger"))
oracle = Device("oracle")
