"""The keys that open this keeper's fragments.

They are always in a SQLite file of their own, even when the rest is in PostgreSQL: that keeps deleted rows
in its heap and its write-ahead log, so a key stored there could not be destroyed.
"""

import json
from pathlib import Path

from voxseal_node.protocol.wire import Hash
from voxseal_node.storage.database import Database


class Vault:
    def __init__(self, folder: Path) -> None:
        self.database = Database(Database.file_url(folder / "vault.sqlite"), "vault", shred=True)

    def put(self, enrollment: Hash, key: bytes) -> None:
        with self.database.connection() as connection:
            sql = "INSERT OR REPLACE INTO fragment_keys VALUES (:enrollment, :key)"
            connection.run(sql, enrollment=enrollment, key=key)

    def get(self, enrollment: Hash) -> bytes | None:
        with self.database.connection() as connection:
            row = connection.row("SELECT secret FROM fragment_keys WHERE enrollment = :id", id=enrollment)
        return row.secret if row else None

    def get_many(self, enrollments: list[Hash]) -> dict[Hash, bytes]:
        with self.database.connection() as connection:
            sql = "SELECT * FROM fragment_keys WHERE enrollment IN (SELECT value FROM json_each(:ids))"
            return {row[0]: row[1] for row in connection.rows(sql, ids=json.dumps(enrollments))}

    def destroy(self, enrollments: list[Hash]) -> None:
        with self.database.transaction() as connection:
            sql = "DELETE FROM fragment_keys WHERE enrollment = :id"
            connection.run_many(sql, [{"id": enrollment} for enrollment in enrollments])
