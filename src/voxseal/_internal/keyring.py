"""A keystore's names and accounts, as they apply to one network."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager
from itertools import takewhile

from voxseal._internal.keystore import Keystore, Record
from voxseal_errors import InputError, NotAuthorisedError
from voxseal_node.holder.signers import Account, Signer
from voxseal_node.protocol.names import composed, decomposed, matching
from voxseal_node.protocol.signing import Domain

UNFINISHED = "enrolling {!r} did not finish; enroll again"


class Keyring:
    def __init__(self, keystore: Keystore, signer: Signer | None, domain: Domain) -> None:
        self._keystore = keystore
        self._signer = signer
        self._domain = domain

    def save(self, record: Record) -> None:
        self._keystore.save(record)

    def enrolling(self, name: str) -> AbstractContextManager[None]:
        """Refuses if anything else is enrolling this name. Withdrawals take no notice of it."""
        return self._keystore.enrolling(composed(name))

    def spelling(self, name: str) -> str:
        """The name as this wallet has it."""
        return min(matching(name, {record.name for record in self.records()}), default=composed(name))

    def records(self, name: str | None = None) -> list[Record]:
        """Of one name or of all, the latest last."""
        return [
            record
            for record in self._keystore.read().records
            if Domain(record.chain_id, record.contract) == self._domain and name in (None, record.name)
        ]

    def history(self, name: str) -> list[Record]:
        """Like `records`, but a name that has none is refused."""
        if records := self.records(name):
            return records
        raise NotAuthorisedError(f"{name!r} is not enrolled on this network from this wallet; enroll first")

    def current(self, name: str) -> Record:
        """The enrollment that was in use when this wallet last looked."""
        for record in reversed(self.history(name)):
            if record.complete:
                return record
        raise NotAuthorisedError(UNFINISHED.format(name))

    def pending(self, name: str) -> list[Record]:
        """Those begun since then."""
        return list(takewhile(lambda record: not record.complete, reversed(self.records(name))))

    def new_key_label(self) -> str | None:
        """Each name gets an unrelated key, so that services cannot link a person by address."""
        return None if self._signer else os.urandom(16).hex()

    def new_account(self, label: str | None) -> Account:
        return next(self._accounts(label))

    def account(self, record: Record) -> Account:
        for account in self._accounts(record.key_label):
            if account.address == record.holder:
                return account
        raise NotAuthorisedError(f"this enrollment belongs to {record.holder}; use that account's signer")

    def guardians(self, ward: str) -> Iterator[Account]:
        """Every account that may have been given out for this label. The first is the one to give out now."""
        spellings = dict.fromkeys([composed(ward), ward, decomposed(ward)])
        for label in [None] if self._signer else [f"guardian {spelling}" for spelling in spellings]:
            yield from self._accounts(label)

    def _accounts(self, label: str | None) -> Iterator[Account]:
        if label is not None:
            return (Account.of(key, self._domain) for key in self._keystore.keys(label))
        if self._signer is None:
            raise InputError("this enrollment belongs to an outside account; pass its signer to the wallet")
        return iter([Account.of(self._signer, self._domain)])
