"""An embedded network with someone enrolled, and the means to watch it."""

import json
import logging
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import httpx

from testkit.customer import Customer
from testkit.driver import FINDABLE, ProtocolDriver
from testkit.embedded import EmbeddedRig, embedded_rig
from testkit.environment import ROOT
from testkit.fuzzing.findings import HANG_SECONDS, own_frame
from voxseal_biometrics.model import Model
from voxseal_node.embedded.home import EmbeddedHome
from voxseal_node.holder.signers import Account
from voxseal_node.holder.terms import DAY
from voxseal_node.protocol.wire import Hash
from voxseal_node.transport.endpoints import Endpoint

RECORDING = ROOT / "src" / "voxseal" / "demo" / "clips" / "alice-493017.opus"
KEEPER, VERIFIER = "/keepers/1", ""
Person = tuple[Account, Hash]


_COUNTED = {"quotas": "false", "marks": "value <> 0"}
"""A refused request still uses its sender's allowance, and a cursor of 0 is only a row to lock."""


class StoredState:
    """Everything that the embedded network stores, read from its files and not through its own code."""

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


class Crashes(logging.Handler):
    """The unexpected exceptions that nodes log, whether or not a 500 shows them."""

    def __init__(self) -> None:
        super().__init__()
        self._locations: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if (line := json.loads(record.getMessage()))["event"] == "fault":
            self._locations.append(f"{line['kind']} at {own_frame(line['frames'])}")

    def take(self) -> list[str]:
        locations, self._locations = self._locations, []
        return locations


class Harness:
    def __init__(self, rig: EmbeddedRig, model: Model, http: httpx.Client, state: StoredState) -> None:
        self.rig, self.model, self.http, self.state = rig, model, http, state
        self.crashes = Crashes()
        self.driver = ProtocolDriver(rig.network, rig.verifier.context.key)
        self.client, self.domain, self.verifier = self.driver.client, rig.network.domain, self.driver.key
        self.api_key = EmbeddedHome(rig.home).api_key_file.read_text()
        self.specs = {prefix: http.get(f"{prefix}/openapi.json").json() for prefix in (KEEPER, VERIFIER)}
        http.get("/jwks")  # The first reader has the signing key made.
        self.exchanges: dict[Endpoint[Any, Any], httpx.Response] = {}
        """A valid one for each endpoint that has been fuzzed."""
        self.recording = RECORDING.read_bytes()
        self.template = model.template([self.recording])
        self.probe = model.embed(self.recording)

    @cached_property
    def member(self) -> Person:
        """Someone whom nothing here revokes or erases."""
        return self.newcomer()

    @cached_property
    def leaver(self) -> Person:
        return self.newcomer()

    @cached_property
    def customer(self) -> str:
        customer = Customer(self.rig.running.url, self.api_key)
        customer.enroll([self.recording], free_speech=True, hourly_limit=300)
        return customer.name

    @property
    def soon(self) -> int:
        return self.rig.clock() + 600

    def newcomer(self, **options: object) -> Person:
        lasting = {"terms": FINDABLE, "consent_seconds": 900 * DAY, "seconds": 1000 * DAY, "witnessed": True}
        return self.driver.enroll(self.template, **lasting | options)

    def post(self, path: str, body: bytes | Iterator[bytes]) -> httpx.Response:
        headers = {"content-type": "application/json", "authorization": f"Bearer {self.api_key}"}
        reply = self.http.post(path, content=body, headers=headers)
        self.rig.quiet()
        return reply


@contextmanager
def running_harness(home: Path, model: Model) -> Iterator[Harness]:
    with (
        embedded_rig(home, model) as rig,
        httpx.Client(base_url=rig.running.url, timeout=HANG_SECONDS, trust_env=False) as http,
        closing(StoredState(EmbeddedHome(home).folder)) as state,
    ):
        harness, logger = Harness(rig, model, http, state), logging.getLogger("voxseal")
        logger.addHandler(harness.crashes)
        try:
            yield harness
        finally:
            logger.removeHandler(harness.crashes)
            harness.client.close()
