"""Where the provider keeps its state. All of it is in the verifier's database, so replicas share it."""

import hmac

from voxseal_node.clock import Clock
from voxseal_node.protocol.sealing import derive
from voxseal_node.storage.database import Database


class Store:
    def __init__(self, database: Database, secret: bytes, clock: Clock) -> None:
        database.migrate("oidc@head")
        self.database = database
        self.clock = clock
        self.sealing_key = derive(secret, "signing keys")
        self._digest_key = derive(secret, "digests")

    def digest(self, *parts: str) -> str:
        """Keyed, so that a copy of the database gives no code, token or cookie, and no way to test a guess."""
        return hmac.new(self._digest_key, ascii(parts).encode(), "sha256").hexdigest()

    def forget_expired_sign_ins(self) -> None:
        with self.database.transaction() as connection:
            for table in ("account_codes", "sessions", "authorizations"):
                connection.run(f"DELETE FROM {table} WHERE expiry < :now", now=self.clock())
