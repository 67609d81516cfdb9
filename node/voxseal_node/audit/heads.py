"""A keeper's anchored heads, read from the chain as they are needed."""

from bisect import bisect_left
from functools import cache

from voxseal_errors import InputError
from voxseal_node.chain.ledger import Ledger
from voxseal_node.protocol.receipts import Head
from voxseal_node.protocol.wire import Address

_RECENT = 64
_FETCH = 8


class Heads:
    """The first `count` of them, so that an old export is checked against the chain as it then was."""

    def __init__(self, ledger: Ledger, keeper: Address, count: int) -> None:
        self.count = count
        self._page = cache(lambda number: ledger.heads(keeper, number * _FETCH, _FETCH))

    def __getitem__(self, position: int) -> Head:
        page = self._page(position // _FETCH)
        if position % _FETCH >= len(page):
            raise InputError(
                "the receipts refer to a head that this chain does not have; check the node's address"
            )
        return page[position % _FETCH]

    @property
    def last(self) -> Head | None:
        return self[self.count - 1] if self.count else None

    @property
    def epoch_start(self) -> int:
        """The position of the first head in the last epoch."""
        last = self.last
        if last is None or last.epoch == 0:
            return 0
        return bisect_left(range(self.count), last.epoch, key=lambda position: self[position].epoch)

    def earlier(self) -> list[Head]:
        """Which heads the last must extend: the 64 before it, then ever sparser ones back to its epoch's first."""
        first, last = self.epoch_start, self.count - 1
        steps = [*range(1, _RECENT), *(_RECENT << shift for shift in range(32))]
        positions = {max(first, last - step) for step in steps} - {last} if self.count else set()
        return [self[position] for position in sorted(positions)]

    def sizes(self) -> tuple[int, tuple[int, ...]]:
        return self.last.size if self.last else 0, tuple(head.size for head in self.earlier())
