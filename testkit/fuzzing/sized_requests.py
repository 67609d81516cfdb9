"""Requests of a given size, or with one number set, sent to the running network."""

from base64 import b64encode
from collections.abc import Iterator
from functools import partial
from itertools import chain, repeat
from pathlib import Path

import numpy as np

from testkit.fuzzing import to_keepers, to_verifiers
from testkit.fuzzing.drafts import Draft
from testkit.fuzzing.scene import KEEPER, Scene
from testkit.fuzzing.sized_files import Work
from testkit.insiders import fresh
from voxseal_biometrics import audio
from voxseal_node.apps.customers import messages
from voxseal_node.holder.terms import DAY
from voxseal_node.transport import endpoints
from voxseal_node.transport.remote import ERRORS


def to_verifier(scene: Scene, _: Path, size: int) -> Work:
    return _padded(scene, endpoints.VERIFY.path, to_verifiers.verification(scene), size)


def to_keeper(scene: Scene, _: Path, size: int) -> Work:
    return _padded(scene, KEEPER + endpoints.DEPOSIT.path, to_keepers.deposit(scene), size)


def values(scene: Scene, _: Path, count: int) -> Work:
    """Inside the limit, one field is repeated. Beyond it they are all unknown, and each would be an error."""
    field = '"customer":"ann"' if count <= 10_000 else '"{:x}":0'
    return partial(
        _send, scene, messages.STATUS.path, f"{{{','.join(map(field.format, range(count)))}}}".encode()
    )


def deal_recordings(scene: Scene, _: Path, count: int) -> Work:
    draft = to_verifiers.deal(scene)
    draft.content["audio"] *= count
    return _sending(scene, endpoints.WITNESS.path, draft)


def deal_deadline(scene: Scene, _: Path, seconds: int) -> Work:
    draft = to_keepers.deposit(scene)
    draft.content["deal"]["deadline"] = scene.rig.clock() + seconds
    return _sending(scene, KEEPER + endpoints.DEPOSIT.path, draft)


def query_deadline(scene: Scene, _: Path, seconds: int) -> Work:
    draft = to_keepers.query(scene)
    draft.content["query"]["read"]["deadline"] = scene.rig.clock() + seconds
    return _sending(scene, KEEPER + endpoints.READ_RECEIPTS.path, draft)


def attempt_expiry(scene: Scene, _: Path, seconds: int) -> Work:
    draft = to_keepers.first_round(scene)
    draft.content["attempt"]["expiry"] = scene.rig.clock() + seconds
    return _sending(scene, KEEPER + endpoints.FIRST_ROUND.path, draft)


def anchored_days(scene: Scene, _: Path, days: int) -> Work:
    draft = to_verifiers.enroll(scene)
    draft.content["message"]["expiry"] = scene.rig.clock() + days * DAY
    return _sending(scene, endpoints.RELAY_ENROLL.path, draft)


def granted_attempts(scene: Scene, _: Path, count: int) -> Work:
    draft = to_verifiers.grant(scene)
    draft.content["message"]["hourly_limit"] = count
    return _sending(scene, endpoints.RELAY_GRANT.path, draft)


def enrolling(field: str, scene: Scene, _: Path, value: int) -> Work:
    return _sending(
        scene, messages.ENROLL.path, Draft(to_verifiers.enrolling(scene).content | {field: value})
    )


def customer_id(scene: Scene, _: Path, length: int) -> Work:
    return _sending(scene, messages.STATUS.path, Draft({"customer": "x" * length}))


def clip_seconds(scene: Scene, _: Path, seconds: int) -> Work:
    samples = np.resize(audio.load(scene.recording)[::2], seconds * audio.RATE // 2)
    recording = b64encode(audio.to_bytes((samples, audio.RATE // 2))).decode()
    return _sending(scene, messages.CLIP.path, Draft({"customer": fresh(), "audio": recording}))


def _padded(scene: Scene, path: str, draft: Draft, size: int) -> Work:
    """In chunks, so that no header gives the size away."""
    chunks, rest = divmod(size - len(body := draft.encoded()), 2**20)
    return partial(_send, scene, path, chain([body, b" " * rest], repeat(b" " * 2**20, chunks)))


def _sending(scene: Scene, path: str, draft: Draft) -> Work:
    return partial(_send, scene, path, draft.encoded())


def _send(scene: Scene, path: str, body: bytes | Iterator[bytes]) -> None:
    if (reply := scene.post(path, body)).is_error:
        raise ERRORS[reply.json()["error"]][0](reply.json()["message"])
