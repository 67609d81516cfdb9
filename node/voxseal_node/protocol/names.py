"""Comparing names that people type. An accent may be part of its letter or follow it, and both look the same."""

import unicodedata
from collections.abc import Iterable


def composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def decomposed(name: str) -> str:
    return unicodedata.normalize("NFD", name)


def matching(typed: str, names: Iterable[str]) -> list[str]:
    """The names that `typed` may mean. An exact match excludes the others, so that each can still be chosen."""
    equivalent = [name for name in names if composed(name) == composed(typed)]
    return [typed] if typed in equivalent else equivalent
