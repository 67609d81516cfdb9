"""Requests of a given size, or with one number set, sent to the running network."""

from base64 import b64encode
from collections.abc import Iterator
from functools import partial
from itertools import chain, repeat
from pathlib import Path

import numpy as np

from testkit.driver import random_hash
from testkit.fuzzing import frame_seeds, keeper_seeds, verifier_seeds
from testkit.fuzzing.harness import KEEPER, Harness
from testkit.fuzzing.seeds import RequestSeed
from testkit.fuzzing.sized_files import Work
from voxseal_biometrics import audio
from voxseal_node.apps.customers import messages
from voxseal_node.holder.terms import DAY
from voxseal_node.transport import endpoints
from voxseal_node.transport.remote import ERRORS


def to_verifier(harness: Harness, _: Path, size: int) -> Work:
    return _padded(harness, endpoints.VERIFY.path, verifier_seeds.verification(harness), size)


def to_keeper(harness: Harness, _: Path, size: int) -> Work:
    return _padded(harness, KEEPER + endpoints.DEPOSIT.path, keeper_seeds.deposit(harness), size)


def values(harness: Harness, _: Path, count: int) -> Work:
    """Inside the limit, one field is repeated. Beyond it they are all unknown, and each would be an error."""
    field = '"customer":"ann"' if count <= 10_000 else '"{:x}":0'
    return partial(
        _send, harness, messages.STATUS.path, f"{{{','.join(map(field.format, range(count)))}}}".encode()
    )


def deal_recordings(harness: Harness, _: Path, count: int) -> Work:
    request = verifier_seeds.deal(harness)
    request.content["audio"] *= count
    return _sending(harness, endpoints.WITNESS.path, request)


def deal_deadline(harness: Harness, _: Path, seconds: int) -> Work:
    request = keeper_seeds.deposit(harness)
    request.content["deal"]["deadline"] = harness.rig.clock() + seconds
    return _sending(harness, KEEPER + endpoints.DEPOSIT.path, request)


def query_deadline(harness: Harness, _: Path, seconds: int) -> Work:
    request = keeper_seeds.query(harness)
    request.content["query"]["read"]["deadline"] = harness.rig.clock() + seconds
    return _sending(harness, KEEPER + endpoints.READ_RECEIPTS.path, request)


def attempt_expiry(harness: Harness, _: Path, seconds: int) -> Work:
    seed = frame_seeds.check(harness)
    seed.request.content["attempt"]["expiry"] = harness.rig.clock() + seconds
    return partial(seed.connection.ask, seed.encoded())


def anchored_days(harness: Harness, _: Path, days: int) -> Work:
    request = verifier_seeds.enroll(harness)
    request.content["message"]["expiry"] = harness.rig.clock() + days * DAY
    return _sending(harness, endpoints.RELAY_ENROLL.path, request)


def granted_attempts(harness: Harness, _: Path, count: int) -> Work:
    request = verifier_seeds.grant(harness)
    request.content["message"]["hourly_limit"] = count
    return _sending(harness, endpoints.RELAY_GRANT.path, request)


def enrolling(field: str, harness: Harness, _: Path, value: int) -> Work:
    return _sending(
        harness, messages.ENROLL.path, RequestSeed(verifier_seeds.enrolling(harness).content | {field: value})
    )


def customer_id(harness: Harness, _: Path, length: int) -> Work:
    return _sending(harness, messages.STATUS.path, RequestSeed({"customer": "x" * length}))


def clip_seconds(harness: Harness, _: Path, seconds: int) -> Work:
    samples = np.resize(audio.load(harness.recording)[::2], seconds * audio.RATE // 2)
    recording = b64encode(audio.to_bytes((samples, audio.RATE // 2))).decode()
    return _sending(harness, messages.CLIP.path, RequestSeed({"customer": random_hash(), "audio": recording}))


def _padded(harness: Harness, path: str, request: RequestSeed, size: int) -> Work:
    """In chunks, so that no header gives the size away."""
    chunks, rest = divmod(size - len(body := request.encoded()), 2**20)
    return partial(_send, harness, path, chain([body, b" " * rest], repeat(b" " * 2**20, chunks)))


def _sending(harness: Harness, path: str, request: RequestSeed) -> Work:
    return partial(_send, harness, path, request.encoded())


def _send(harness: Harness, path: str, body: bytes | Iterator[bytes]) -> None:
    if (reply := harness.post(path, body)).is_error:
        raise ERRORS[reply.json()["error"]][0](reply.json()["message"])
