"""The wallet's records and keys, as they apply to one network."""

import os

from voxseal._internal.keystore import Keystore, Record
from voxseal_errors import InputError, NotAuthorisedError
from voxseal_node.holder.signers import Account, Signer
from voxseal_node.protocol.signing import Domain


class Keyring:
    def __init__(self, keystore: Keystore, signer: Signer | None, domain: Domain) -> None:
        self._keystore = keystore
        self._signer = signer
        self._domain = domain
        self.save = keystore.save

    def records(self, name: str | None = None) -> list[Record]:
        """Oldest first."""
        return [
            record
            for record in self._keystore.read().records
            if Domain(record.chain_id, record.contract) == self._domain and name in (None, record.name)
        ]

    def history(self, name: str) -> list[Record]:
        if records := self.records(name):
            return records
        raise NotAuthorisedError(f"{name!r} is not enrolled on this network from this wallet; enroll first")

    def current(self, name: str) -> Record:
        for record in reversed(self.history(name)):
            if record.complete:
                return record
        raise NotAuthorisedError(f"enrolling {name!r} did not finish; enroll again")

    def new_label(self) -> str | None:
        """Each name gets an unrelated key, so that services cannot link a person by address."""
        return None if self._signer else os.urandom(16).hex()

    def account_for(self, label: str | None) -> Account:
        source = self._signer if label is None else self._keystore.key(label)
        if source is None:
            raise InputError("this enrollment belongs to an outside account; pass its signer to the wallet")
        return Account.of(source, self._domain)

    def account(self, record: Record) -> Account:
        account = self.account_for(record.key_label)
        if account.address != record.holder:
            raise NotAuthorisedError(f"this enrollment belongs to {record.holder}; use that account's signer")
        return account
