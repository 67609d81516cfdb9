"""An app's own tables in the verifier's database, which replicas share, and the keys that protect their contents."""

import hmac
from typing import Literal

from voxseal_node.clock import Clock
from voxseal_node.protocol.sealing import derive
from voxseal_node.storage import quota
from voxseal_node.storage.database import Database

Schema = Literal["oidc", "credentials", "customers"]


class Store:
    def __init__(self, schema: Schema, database: Database, secret: bytes, clock: Clock) -> None:
        database.migrate(f"{schema}@head")
        self.database = database
        self.clock = clock
        self._secret = secret
        self._digest_key = self.derive_key("digests")

    def derive_key(self, purpose: str) -> bytes:
        """`purpose` is part of the stored format: another string gives another key."""
        return derive(self._secret, purpose)

    def digest(self, *parts: str) -> str:
        """Keyed, so that a copy of the database gives no code, token or cookie, and no way to test a guess."""
        return hmac.new(self._digest_key, ascii(parts).encode(), "sha256").hexdigest()

    def spend_quota(self, what: str, client: str, per_hour: int, *, cost: int = 1) -> None:
        with self.database.connection() as connection:
            quota.spend(connection, what, client, per_hour, self.clock(), cost=cost)
