"""An embedded network with someone enrolled, and the means to watch it."""

import json
import logging
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import httpx

from testkit.embedded import EmbeddedRig, embedded_rig
from testkit.environment import ROOT
from testkit.fuzzing.state import State
from testkit.fuzzing.tally import HANG_SECONDS, own_frame
from testkit.insiders import FINDABLE, Insiders
from testkit.service import Customer
from voxseal_biometrics.model import Model
from voxseal_node.embedded.home import EmbeddedHome
from voxseal_node.holder.signers import Account
from voxseal_node.holder.terms import DAY
from voxseal_node.protocol.wire import Hash
from voxseal_node.transport.endpoints import Endpoint

RECORDING = ROOT / "src" / "voxseal" / "demo" / "clips" / "alice-493017.opus"
KEEPER, VERIFIER = "/keepers/1", ""
Person = tuple[Account, Hash]


class Crashes(logging.Handler):
    """The unexpected exceptions that nodes log, whether or not a 500 shows them."""

    def __init__(self) -> None:
        super().__init__()
        self._places: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if (line := json.loads(record.getMessage()))["event"] == "fault":
            self._places.append(f"{line['kind']} at {own_frame(line['frames'])}")

    def take(self) -> list[str]:
        places, self._places = self._places, []
        return places


class Scene:
    def __init__(self, rig: EmbeddedRig, model: Model, http: httpx.Client, state: State) -> None:
        self.rig, self.model, self.http, self.state = rig, model, http, state
        self.crashes = Crashes()
        self.insiders = Insiders(rig.network, rig.verifier.context.key)
        self.client, self.domain, self.verifier = self.insiders.client, rig.network.domain, self.insiders.key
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
        return self.insiders.enroll(self.template, **lasting | options)

    def post(self, path: str, body: bytes | Iterator[bytes]) -> httpx.Response:
        headers = {"content-type": "application/json", "authorization": f"Bearer {self.api_key}"}
        reply = self.http.post(path, content=body, headers=headers)
        self.rig.quiet()
        return reply


@contextmanager
def staged(home: Path, model: Model) -> Iterator[Scene]:
    with (
        embedded_rig(home, model) as rig,
        httpx.Client(base_url=rig.running.url, timeout=HANG_SECONDS, trust_env=False) as http,
        closing(State(EmbeddedHome(home).folder)) as state,
    ):
        scene, logger = Scene(rig, model, http, state), logging.getLogger("voxseal")
        logger.addHandler(scene.crashes)
        try:
            yield scene
        finally:
            logger.removeHandler(scene.crashes)
            scene.client.close()
