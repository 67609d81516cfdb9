"""A claim: one trigger set and its key, which the owner gives a judge to check against the commitment."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal, Protocol, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from voxseal_biometrics.pack import Sha256
from voxseal_errors import InputError
from voxseal_watermark.key_bits import SET_SIZE
from voxseal_watermark.triggers import SHAPE, Triggers

MAX_SETS = 8
_MAX_BYTES = 1 << 20
_TRIGGER_PATTERN = f"^[0-9a-f]{{{2 * SHAPE[0] * SHAPE[1]}}}$"


class Commitment(Protocol):
    """A commitment as the chain records it. A judge reads it there, and never takes it from the claimant."""

    @property
    def number(self) -> int: ...
    @property
    def owner(self) -> str: ...
    @property
    def time(self) -> int: ...
    @property
    def digest(self) -> str: ...
    @property
    def seed(self) -> str: ...
    @property
    def correction(self) -> int:
        """The Bonferroni factor that covers all the commitments that anyone has made."""


def hash_of_set(key: bytes, triggers: Triggers) -> str:
    return hashlib.sha256(key + triggers.tobytes()).hexdigest()


def commitment_digest(owner: str, sets: Sequence[str]) -> str:
    """What goes on chain. It names the owner, so copying it to another commitment gains a thief nothing."""
    return "0x" + hashlib.sha256(" ".join(["voxseal claim 1", owner.lower(), *sets]).encode()).hexdigest()


class Claim(BaseModel):
    """It reveals only the hashes of the other sets, so they stay in reserve."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    format: Literal[1] = 1
    commitment: int = Field(gt=0)
    sets: tuple[Sha256, ...] = Field(min_length=1, max_length=MAX_SETS)
    key: Sha256 = Field(repr=False)
    triggers: tuple[Annotated[str, Field(pattern=_TRIGGER_PATTERN)], ...] = Field(
        min_length=SET_SIZE, max_length=SET_SIZE, repr=False
    )

    @model_validator(mode="after")
    def _is_one_of_the_sets(self) -> Self:
        if hash_of_set(bytes.fromhex(self.key), self.trigger_array) not in self.sets:
            raise ValueError("its key and triggers are none of its sets")
        return self

    @property
    def trigger_array(self) -> Triggers:
        return np.frombuffer(bytes.fromhex("".join(self.triggers)), np.int8).reshape(SET_SIZE, *SHAPE)

    def require_committed(self, commitment: Commitment) -> None:
        if commitment_digest(commitment.owner, self.sets) != commitment.digest.lower():
            raise InputError(
                f"commitment {commitment.number} was not made to this claim's key and triggers; "
                "name the network on which the owner committed"
            )


def read_claim(path: str | os.PathLike[str]) -> Claim:
    advice = "name a claim-N.json from the owner's workspace"
    try:
        with Path(path).open("rb") as file:
            return Claim.model_validate_json(file.read(_MAX_BYTES).decode("utf-8-sig", "replace"))
    except OSError as error:
        raise InputError(f"cannot read {path} ({error.strerror}); {advice}") from None
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join([*map(str, first["loc"]), first["msg"]])
        raise InputError(f"{path} is not a claim ({cause}); {advice}") from None
