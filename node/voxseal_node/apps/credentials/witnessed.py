"""Which enrollments this verifier witnessed.

It remembers the manifest's hash, not the enrollment's id: a holder could have one voice witnessed, let that
deal lapse, and anchor another under the same id.
"""

from voxseal_node.protocol.cids import digest_of
from voxseal_node.protocol.enrollment import Manifest
from voxseal_node.protocol.wire import Hash
from voxseal_node.storage.database import Database


def remember(database: Database, manifest: Manifest) -> None:
    with database.connection() as connection:
        digest = digest_of(manifest.model_dump_json().encode())
        connection.run("INSERT INTO witnessed VALUES (:digest) ON CONFLICT DO NOTHING", digest=digest)


def was_witnessed(database: Database, anchored_manifest: Hash) -> bool:
    with database.connection() as connection:
        return bool(connection.row("SELECT 1 FROM witnessed WHERE manifest = :hash", hash=anchored_manifest))
