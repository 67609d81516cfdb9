"""Seeded changes to something valid. Most keep its shape, so that they get past the first check."""

import json
import re
from collections.abc import Iterator
from random import Random
from typing import Any

import numpy as np
from safetensors.numpy import load, save

_NUMBERS = (-1, 0, 1, 2, 3, 4, 5, 7, 255, 256, 65_535, 2**31, 2**32 - 1, 2**40 - 1, 2**53 - 1, 2**64, 10**400)
_TEXTS = ("", " ", "0x", "..", "a/../b", "%s{0}", "'\"", "\0", "\n", "\ud800", "é", "٣", "xn--", "x" * 5000)
_OTHERS = (None, True, False, [], {}, [[]], {"": {}}, 0.5, -0.0, 1e308, 1e-320, float("nan"), float("inf"))
_TOKENS = (
    *(bytes([character]) for character in b"\"',;|\t\r\n \\/.=-[]{}#09\0\xff"),
    *(word.encode() for word in ("nan", "inf", "-1", "1e999", "true", "\ufeff", "\u2028", "²", "\\ud800")),
)
_WORD = re.compile(rb"[\w.]+")


def of_json(random: Random, document: Any, *, gently: bool = False) -> Any:
    """A copy with one to three changes. `gently` keeps every value's type."""
    root = [json.loads(json.dumps(document))]
    for _ in range(random.choice((1, 1, 1, 2, 3))):
        locations = list(_locations(root))
        parent, key = random.choice(locations)
        if gently or random.random() < 0.6:
            parent[key] = _alike(random, parent[key], [holder[name] for holder, name in locations])
        elif parent is not root and random.random() < 0.3:
            value = parent.pop(key)
            if isinstance(parent, dict) and random.random() < 0.5:
                parent[random.choice(_TEXTS)] = value
        else:
            parent[key] = json.loads(json.dumps(random.choice(_OTHERS + _NUMBERS + _TEXTS)))
    return root[0]


def of_bytes(random: Random, data: bytes) -> bytes:
    for _ in range(random.choice((1, 1, 2, 4))):
        start = random.randrange(len(data) + 1)
        end = start + random.choice((0, 1, 1, 2, 8, 64))
        words = list(_WORD.finditer(data[:4096]))
        match random.randrange(8):
            case 0:
                middle = random.randbytes(end - start)
            case 1:
                middle = b""
            case 2:
                middle, end = b"", len(data)
            case 3:
                middle = data[start:end] * random.choice((2, 2, 3, 100))
            case 4 if words:
                (start, end), middle = random.choice(words).span(), random.choice(words)[0]
            case 5 if words:
                start, end = random.choice(words).span()
                middle = random.choice((str(random.choice(_NUMBERS)).encode(), random.choice(_TOKENS)))
            case 6 if random.random() < 0.2:
                middle = random.choice(_TOKENS) * random.choice((300, 5000, 70_000))
            case _:
                middle = random.choice(_TOKENS)
        data = data[:start] + middle + data[end:]
    return data


def of_file(random: Random, name: str, data: bytes) -> bytes:
    """By what its name says that it is, or else as bytes. It always differs."""
    while (changed := _of_file(random, name, data)) == data:
        pass
    return changed


def _of_file(random: Random, name: str, data: bytes) -> bytes:
    if random.random() < 0.75:
        if name.endswith(".json"):
            changed = of_json(random, document := json.loads(data))
            return data if changed == document else json.dumps(changed).encode()
        if name.endswith(".safetensors"):
            return _of_tensors(random, data)
    if random.random() < 0.03:
        data = data.decode("latin-1").encode(random.choice(("utf-16", "utf-16-be", "utf-32", "utf-8-sig")))
    return of_bytes(random, data)


def _locations(parent: Any) -> Iterator[tuple[Any, Any]]:
    for key in list(parent) if isinstance(parent, dict) else range(min(len(parent), 20)):
        yield parent, key
        if isinstance(parent[key], dict | list):
            yield from _locations(parent[key])


def _alike(random: Random, value: Any, neighbours: list[Any]) -> Any:
    match value:
        case bool():
            return not value
        case int() if random.random() < 0.4:
            return value + random.choice((-1000, -1, 1, 1000))
        case int() | float():
            return random.choice(_NUMBERS)
        case str() if random.random() < 0.2:
            return random.choice([other for other in neighbours if isinstance(other, str)])
        case str() if re.fullmatch("0x([0-9a-f]{2})*", value):
            size = len(data := bytes.fromhex(value[2:]))
            forms = (bytes(size), b"\xff" * size, random.randbytes(size), data[:-2], data * 2)
            return "0x" + random.choice((*forms, of_bytes(random, data))).hex()
        case str():
            cut = random.randrange(len(value) + 1)
            middle = random.choice((*_TEXTS, "AAAA", "[", ":", "@"))
            return value[:cut] + middle + random.choice(("", value[cut:], value[cut + len(middle) :]))
        case list():
            return json.loads(
                json.dumps(random.choice(([], value[1:], value[::-1], value * 2, value[:1] * 30)))
            )
        case dict() if value:
            (key, moved), rest = random.choice(list(value.items())), dict(value)
            del rest[key]
            return rest | random.choice(({}, {str(random.randrange(8)): moved}))
    return value


def _of_tensors(random: Random, data: bytes) -> bytes:
    tensors = load(data)
    tensor = tensors.pop(name := random.choice(sorted(tensors)))
    fill = np.full(tensor.shape, random.choice((0, -1, 1e38, np.nan, np.inf)), np.float32)
    forms = (
        fill,
        tensor.ravel()[1:],
        tensor[None],
        tensor.ravel()[:0],
        tensor > 0,
        tensor.astype(np.complex64),
    )
    changed = {random.choice((name, name, name, "curvature", "other")): random.choice(forms).copy()}
    return save(tensors | (changed if random.random() < 0.9 else {}))
