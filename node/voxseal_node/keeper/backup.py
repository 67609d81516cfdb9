"""A keeper's backup: its secret, its database and its fragment keys, in one encrypted file.

The file is logical, so it moves a keeper between SQLite and PostgreSQL too. A restored keeper's Kubo
fetches the blocks from the other keepers that pin them.
"""

import json
import shutil
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import sqlalchemy
from alembic.util import CommandError

from voxseal_errors import InputError
from voxseal_node import folder
from voxseal_node.chain.ledger import Ledger
from voxseal_node.folder import KeeperSettings
from voxseal_node.keeper.vault import Vault
from voxseal_node.network import Network
from voxseal_node.protocol.cids import cid_for
from voxseal_node.protocol.wire import Address, Cid, Hash, from_hex, to_hex
from voxseal_node.storage import encrypted_files, files
from voxseal_node.storage.blocks import BlockStore, KuboError
from voxseal_node.storage.database import Connection, Database

_KIND = "keeper backup"
_ROWS = 2000
_UNREADABLE = (
    AttributeError,
    CommandError,
    LookupError,
    OverflowError,
    RecursionError,
    StopIteration,
    TypeError,
    ValueError,
)
"""What loading raises when a backup opens, and holds something other than this version's tables."""


def back_up(keeper: Path, out: Path, passphrase: str) -> None:
    """Safe while the keeper is serving."""
    settings = folder.read(keeper, KeeperSettings)

    def chunks() -> Iterator[bytes]:
        yield settings.model_dump_json().encode()
        # In this order, every fragment in the backup has its key there too, unless it was erased since.
        for database in _databases(keeper, settings):
            with closing(database):
                database.migrate()
                with database.transaction(snapshot=True) as connection:
                    yield from _dump(connection)

    with files.replacing(files.unused(out)) as file:
        encrypted_files.write(file, _KIND, passphrase, chunks())


def restore(
    backup: Path, keeper: Path, passphrase: str, database_url: str | None, ipfs: str | None = None
) -> KeeperSettings:
    """Into a new folder, and an empty database or else SQLite. Without `ipfs`, it uses the same Kubo."""
    for _ in encrypted_files.read_file(
        backup, _KIND, passphrase
    ):  # Nothing is written until all of it has opened.
        pass
    try:
        return _restore(encrypted_files.read_file(backup, _KIND, passphrase), keeper, database_url, ipfs)
    except _UNREADABLE:
        # The cause could quote the keeper's secret.
        raise InputError(
            f"{backup} is damaged, or from a newer Voxseal; upgrade, or use another copy"
        ) from None


def _restore(
    chunks: Iterator[bytes], keeper: Path, database_url: str | None, ipfs: str | None
) -> KeeperSettings:
    saved = KeeperSettings.model_validate_json(next(chunks))
    settings = saved.model_copy(update={"database": database_url, "ipfs": ipfs or saved.ipfs})
    folder.create(keeper, settings)
    try:
        for database in _databases(keeper, settings):
            with closing(database):
                _load(database, chunks)
    except BaseException:
        shutil.rmtree(keeper)  # Half a keeper must not be able to start.
        raise
    return settings


def lost_enrollments(keeper: Path, settings: KeeperSettings, network: Network) -> list[tuple[Hash, Address]]:
    """Live enrollments, with their holders, that this keeper should be serving and cannot."""
    member = settings.card.member
    mine = {committee.id for committee in network.committees if member in committee.members}
    live = Ledger.of(network, settings.rpc).live_enrollments(mine, network.first_block)
    vault = Vault(keeper)
    filed = "SELECT 1 FROM fragments WHERE enrollment = :id AND manifest IS NOT NULL"
    database = settings.open_database(keeper, "keeper")
    with closing(vault.database), closing(database), database.connection() as connection:
        return [pair for pair in live if not (connection.row(filed, id=pair[0]) and vault.get(pair[0]))]


def repin(keeper: Path, settings: KeeperSettings, blocks: BlockStore) -> Iterator[tuple[Cid, bool]]:
    """Each block that this keeper should pin, and whether it is there now, fetched from a peer if need be."""
    held = "SELECT * FROM fragments WHERE state IN ('pending', 'anchored') AND manifest IS NOT NULL"
    after = ""
    with closing(settings.open_database(keeper, "keeper")) as database:
        while True:
            with database.connection() as connection:  # One at a time, so that an erase meanwhile is seen.
                row = connection.row(f"{held} AND enrollment > :id ORDER BY enrollment LIMIT 1", id=after)
            if row is None:
                return
            after = row.enrollment
            for cid in (row.cid, row.neighbour, cid_for(row.manifest)):
                try:
                    blocks.pin(blocks.get(cid))
                except KuboError:
                    yield cid, False
                else:
                    yield cid, True


def _databases(keeper: Path, settings: KeeperSettings) -> list[Database]:
    return [settings.open_database(keeper, "keeper"), Vault(keeper).database]


def _tables(connection: Connection) -> list[sqlalchemy.Table]:
    metadata = sqlalchemy.MetaData()
    metadata.reflect(connection.raw)
    return [table for table in metadata.sorted_tables if table.name != "alembic_version"]


def _dump(connection: Connection) -> Iterator[bytes]:
    yield json.dumps([row.version_num for row in connection.rows("SELECT * FROM alembic_version")]).encode()
    for table in _tables(connection):
        key = sqlalchemy.tuple_(*table.primary_key)
        page = query = table.select().order_by(*table.primary_key).limit(_ROWS)
        while rows := [dict(row) for row in connection.raw.execute(page).mappings()]:
            yield json.dumps({"table": table.name, "rows": rows}, default=to_hex).encode()
            page = query.where(key > tuple(rows[-1][column.name] for column in table.primary_key))
    yield b"null"


def _load(database: Database, chunks: Iterator[bytes]) -> None:
    with database.connection() as connection:
        if _tables(connection):
            raise InputError("that database is not empty; restore into a new one")
    for revision in json.loads(next(chunks)):
        database.migrate(revision)
    with database.transaction() as connection:
        tables = {table.name: table for table in _tables(connection)}
        while chunk := json.loads(next(chunks)):
            table = tables[chunk["table"]]
            blobs = [column.name for column in table.columns if column.type.python_type is bytes]
            rows = [row | {name: from_hex(row[name]) for name in blobs if row[name]} for row in chunk["rows"]]
            connection.raw.execute(table.insert(), rows)
        if database.schema == "keeper":
            # Receipts written after the backup are gone. A new epoch says so, where silence would look like fraud.
            connection.advance_cursor("epoch", connection.read_cursor("epoch") + 1)
    database.migrate()
