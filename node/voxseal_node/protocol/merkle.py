"""The Merkle tree of RFC 9162, section 2.1.

A log stores the hash of every perfect subtree, keyed by the range of leaves under it. The root and both
kinds of proof are lists of ranges, so a log can fetch all that a request needs in one query.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import reduce
from hashlib import sha256

Span = tuple[int, int]
"""Leaves from the first index up to, and not including, the second."""


def leaf_hash(leaf: bytes) -> bytes:
    return sha256(b"\x00" + leaf).digest()


def perfect_parts(span: Span) -> Iterator[Span]:
    """The perfect subtrees that make up a node, left to right."""
    start, end = span
    while start < end:
        width = 1 << (end - start).bit_length() - 1
        yield start, start + width
        start += width


def span_hash(span: Span, subtrees: Mapping[Span, bytes]) -> bytes:
    parts = [subtrees[part] for part in perfect_parts(span)]
    return reduce(lambda right, left: _parent(left, right), reversed(parts)) if parts else sha256().digest()


def extend(size: int, edge: Mapping[Span, bytes], leaves: Iterable[bytes]) -> dict[Span, bytes]:
    """The subtrees that appending `leaves` completes. `edge` holds the perfect parts of (0, size)."""
    subtrees = dict(edge)
    for end, leaf in enumerate(leaves, size + 1):
        subtrees[end - 1, end] = leaf_hash(leaf)
        width = 1
        while end % (2 * width) == 0:
            start, middle = end - 2 * width, end - width
            subtrees[start, end] = _parent(subtrees[start, middle], subtrees[middle, end])
            width *= 2
    return {span: value for span, value in subtrees.items() if span not in edge}


def inclusion_path(index: int, size: int) -> list[Span]:
    """The nodes that prove a leaf is in the tree, from the leaf upwards."""
    start, end, path = 0, size, []
    while end - start > 1:
        middle = _split(start, end)
        path.append((middle, end) if index < middle else (start, middle))
        start, end = (start, middle) if index < middle else (middle, end)
    return path[::-1]


def consistency_path(old_size: int, size: int) -> list[Span]:
    """The nodes that prove a smaller tree is a prefix of this one, from the bottom upwards."""
    start, end, path = 0, size, []
    while end != old_size:
        middle = _split(start, end)
        path.append((middle, end) if old_size <= middle else (start, middle))
        start, end = (start, middle) if old_size <= middle else (middle, end)
    if start:  # Otherwise this node is the old root, which the checker already has.
        path.append((start, end))
    return path[::-1]


def proves_inclusion(leaf: bytes, index: int, size: int, root: bytes, proof: Sequence[bytes]) -> bool:
    if not 0 <= index < size or len(proof) != len(path := inclusion_path(index, size)):
        return False
    node = leaf_hash(leaf)
    for (start, _), sibling in zip(path, proof, strict=True):
        node = _parent(node, sibling) if start > index else _parent(sibling, node)
    return node == root


def proves_consistency(
    old_size: int, old_root: bytes, size: int, root: bytes, proof: Sequence[bytes]
) -> bool:
    if not 0 < old_size <= size or len(proof) != len(path := consistency_path(old_size, size)):
        return False
    steps = list(zip(path, proof, strict=True))
    old = new = steps.pop(0)[1] if path and path[0][1] == old_size else old_root
    for (start, _), sibling in steps:
        if start >= old_size:
            new = _parent(new, sibling)
        else:
            old, new = _parent(sibling, old), _parent(sibling, new)
    return (old, new) == (old_root, root)


def _split(start: int, end: int) -> int:
    return start + (1 << (end - start - 1).bit_length() - 1)


def _parent(left: bytes, right: bytes) -> bytes:
    return sha256(b"\x01" + left + right).digest()
