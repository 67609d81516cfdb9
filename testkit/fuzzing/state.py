"""Everything that the embedded network stores, read from its files and not through its own code."""

import sqlite3
from pathlib import Path

_COUNTED = {"quotas": "false", "marks": "value <> 0"}
"""A refused request still uses its sender's allowance, and a mark of 0 is only a row to lock."""


class State:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._databases = {path: sqlite3.connect(path) for path in folder.rglob("*.sqlite")}
        self._versions: dict[Path, int] = {}
        self._contents: dict[str, int] = {}
        self.changes()

    def changes(self) -> list[str]:
        """The tables and block stores that differ since the last call. The chain is a table too."""
        now = {
            f"{store.parent.name} blocks": hash(frozenset(block.name for block in store.iterdir()))
            for store in self._folder.glob("*/blocks")
        }
        for path, database in self._databases.items():
            (version,) = database.execute("PRAGMA data_version").fetchone()
            if self._versions.get(path) != version:
                self._versions[path] = version
                tables = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
                for (table,) in tables:
                    rows = database.execute(f"SELECT * FROM {table} WHERE {_COUNTED.get(table, 'true')}")
                    now[f"{path.relative_to(self._folder)} {table}"] = hash(frozenset(rows))
        changed = [name for name, content in now.items() if self._contents.get(name) != content]
        self._contents |= now
        return changed

    def close(self) -> None:
        for database in self._databases.values():
            database.close()
