"""Valid frames and Connects, changed. A keeper must answer each one, with a clear problem if it refuses."""

import json
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from random import Random
from typing import Any

from testkit.exchanges import Connection
from testkit.fuzzing import mutations
from testkit.fuzzing.findings import Findings
from testkit.fuzzing.frame_seeds import SEEDS, FrameSeed
from testkit.fuzzing.harness import KEEPER, Harness
from testkit.fuzzing.seeds import plain
from voxseal_errors import VoxsealError
from voxseal_node.protocol.connections import SignedConnect
from voxseal_node.transport import frames
from voxseal_node.transport.endpoints import CONNECT_HEADER

_UNCLEAR = {"this node failed": "500", "hung up": "hang", "unreadable reply": "schema mismatch"}
_LONG_HEADER = "HTTP 431"
"""The server refuses a header past 8 KiB by its status alone, before the keeper sees it."""


def fuzz_frame(harness: Harness, step: str, cases: int, seed: int) -> Findings:
    """A refusal ends a connection, so each case has a conversation of its own."""
    random, findings = Random(f"{seed} {step}"), Findings()
    for case in range(cases):
        valid, by_its_sender = SEEDS[step](harness), case % 2
        fields = valid.request.finish(valid.request.content)
        frame = _lie(random, valid) if by_its_sender else _changed(random, valid, fields)
        with closing(valid.connection):
            accepted = _judge(harness, findings, partial(valid.connection.ask, frame))
        if accepted and not by_its_sender and _bound(valid, frame) != _bound(valid, valid.frame(fields)):
            findings.fault("forgery", frame[:300].hex())
    # Without this, a seed that had gone stale would pass for thousands of refusals.
    valid = SEEDS[step](harness)
    with closing(valid.connection):
        try:
            valid.connection.ask(valid.encoded())
        except VoxsealError as error:
            findings.fault("valid refused", str(error))
    return findings


def fuzz_connect(harness: Harness, cases: int, seed: int) -> Findings:
    def connect(fields: Any) -> None:
        Connection(harness.rig.running.url + KEEPER, {CONNECT_HEADER: json.dumps(fields)}).close()

    random, findings, keeper = Random(f"{seed} connect"), Findings(), harness.rig.keepers[0].context.address
    connect(
        fields := plain(
            valid := SignedConnect.of(keeper, harness.verifier, harness.domain, harness.rig.clock())
        )
    )
    for _ in range(cases):
        changed = mutations.of_json(random, fields)
        if _judge(harness, findings, partial(connect, changed)) and SignedConnect(**changed) != valid:
            findings.fault("forgery", json.dumps(changed)[:300])
    return findings


def _judge(harness: Harness, findings: Findings, send: Callable[[], object]) -> bool:
    """Whether it was accepted."""
    harness.state.changes()
    refusal = findings.attempt(send)
    for location in harness.crashes.take():
        findings.fault("crash", location)
    for words, kind in _UNCLEAR.items():
        if words in str(refusal) and _LONG_HEADER not in str(refusal):
            findings.fault(kind, "")
    if (changed := harness.state.changes()) and refusal:
        findings.fault("changed state", f"{changed} after {str(refusal)[:150]}")
    return refusal is None


def _changed(random: Random, valid: FrameSeed, fields: Any) -> bytes:
    if random.random() < 0.25:
        return mutations.of_bytes(random, valid.frame(fields))
    while True:
        with suppress(OverflowError, ValueError):
            return valid.frame(mutations.of_json(random, fields))


def _lie(random: Random, valid: FrameSeed) -> bytes:
    while True:
        with suppress(AttributeError, KeyError, OverflowError, TypeError, ValueError):
            content = mutations.of_json(random, valid.request.content, gently=True)
            return valid.frame(valid.request.finish(content))


def _bound(valid: FrameSeed, frame: bytes) -> dict[str, Any]:
    return frames.decode(frame, [valid.kind]).model_dump(include=set(valid.request.bound))
