"""A recipe names a system's components and their options. It is data: nothing in it can name code."""

import difflib
import os
import tomllib
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from voxseal_biometrics.evaluation.tables import read_text
from voxseal_errors import InputError

BUILT_IN = Path(__file__).parent / "recipes"
KINDS = ("preprocessing", "features", "classical", "neural", "training", "scoring")


class Step(BaseModel):
    """A method, written as its name alone or as a table of its name and options."""

    model_config = ConfigDict(frozen=True, extra="allow")

    name: str

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: object) -> object:
        return {"name": given} if isinstance(given, str) else given

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


_STATISTICS, _COSINE = Step(name="statistics"), Step(name="cosine")


class Recipe(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", serialize_by_alias=True)

    name: str = Field(min_length=1, max_length=100)
    about: str = ""
    front_end: tuple[Step, ...] = ()
    encoder: Step = _STATISTICS
    back_end: Step = _COSINE
    clips: int | None = Field(None, gt=0)
    """The maximum number of clips that the back end is fitted on, in place of the back end's default."""
    text_dependent: bool = False
    source: str | None = Field(None, alias="from")
    """The built-in model that it starts from by default, or the recipe whose result it expects."""
    bench: bool = True
    fuse: tuple["Recipe", ...] = ()
    """Systems whose scores are fused. A fusion has no components of its own."""

    @model_validator(mode="after")
    def _fuses_whole_systems(self) -> Self:
        if len(self.fuse) == 1 or any(member.fuse for member in self.fuse):
            raise ValueError("fuse takes two recipes or more, none of them a fusion")
        if self.fuse and (self.front_end, self.encoder, self.back_end) != ((), _STATISTICS, _COSINE):
            raise ValueError("a fusion has no components of its own")
        if self.fuse and (self.source or any(member.source for member in self.fuse)):
            raise ValueError("a fusion trains its members from scratch, so none can start from a model")
        if not self.text_dependent and any(member.text_dependent for member in self.fuse):
            raise ValueError("a fusion with a text-dependent member needs text_dependent = true too")
        return self


def built_in() -> dict[str, dict[str, Recipe]]:
    """The recipes of each kind, by name."""
    tables = _built_in_tables()
    return {
        kind: {name: _recipe(name, tables) for name in _tables(BUILT_IN / f"{kind}.toml")} for kind in KINDS
    }


def find_recipe(name: str | os.PathLike[str]) -> Recipe:
    """A built-in recipe, or the first in a TOML file. The file's other recipes are there to be fused."""
    tables, name = _built_in_tables(), os.fspath(name)
    if name.lower().endswith(".toml"):
        custom = _tables(Path(name))
        return _recipe(next(iter(custom)), tables | custom)
    return _recipe(name, tables)


def suggestion(name: str, known: list[str]) -> str:
    close = difflib.get_close_matches(name.lower(), known)
    return f" (did you mean {' or '.join(close)}?)" if close else ""


def _built_in_tables() -> dict[str, dict[str, Any]]:
    return {name: table for path in BUILT_IN.glob("*.toml") for name, table in _tables(path).items()}


def _tables(path: Path) -> dict[str, dict[str, Any]]:
    try:
        tables = tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:  # A huge number or deep nesting is no TOMLDecodeError.
        raise InputError(f"{path} is not TOML ({error}); correct it") from None
    if not tables or not all(isinstance(table, dict) for table in tables.values()):
        raise InputError(f"{path} holds no recipe; start it with a name in brackets, such as [mine]")
    return tables


def _recipe(name: str, tables: dict[str, dict[str, Any]]) -> Recipe:
    def table(name: str) -> dict[str, Any]:
        if name not in tables:
            raise InputError(
                f"there is no recipe {name!r}{suggestion(name, list(tables))}; "
                "name a built-in one or a .toml file",
                hint="`voxseal train --list` shows the built-in recipes",
            )
        return tables[name] | {"name": name}

    fields = table(name)
    if isinstance(members := fields.get("fuse"), list):
        fields["fuse"] = [table(str(member)) for member in members]
    try:
        return Recipe.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join([*map(str, first["loc"]), first["msg"]])
        raise InputError(f"the recipe {name} cannot be used ({cause}); correct it") from None
