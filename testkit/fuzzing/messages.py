"""Valid requests, changed. Random ones would all die at the first signature check."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from random import Random
from typing import Any

import httpx
from pydantic import ValidationError

from testkit.fuzzing import mutations, to_keepers, to_verifiers
from testkit.fuzzing.drafts import Draft
from testkit.fuzzing.scene import KEEPER, VERIFIER, Scene
from testkit.fuzzing.tally import Tally
from voxseal_node.transport.endpoints import Endpoint
from voxseal_node.transport.remote import Problem

Target = tuple[str, Endpoint[Any, Any], Callable[[Scene], Draft]]


def targets() -> Iterator[Target]:
    """Erasing the customer comes last, since the others need them."""
    for prefix, drafts in ((KEEPER, to_keepers.DRAFTS), (VERIFIER, to_verifiers.DRAFTS)):
        yield from ((prefix, endpoint, make) for endpoint, make in drafts.items())


def fuzz_endpoint(scene: Scene, target: Target, cases: int, seed: int) -> Tally:
    """A changed request may still be valid. Only one that is refused must leave everything as it was."""
    prefix, endpoint, make = target
    random, tally, draft = Random(f"{seed} {endpoint.path}"), Tally(), None
    documented = scene.specs[prefix]["paths"][endpoint.path]["post"]["responses"]
    for case in range(cases):
        draft = draft or make(scene)
        valid, by_its_sender = draft.encoded(), case % 2
        body = _lie(random, draft) if by_its_sender else mutations.of_file(random, ".json", valid)
        scene.state.changes()
        tally.cases += 1
        try:
            reply = scene.post(prefix + endpoint.path, body)
        except httpx.TransportError as error:
            tally.fault("hang", type(error).__name__)
            continue
        _judge(tally, reply, endpoint, documented)
        for place in scene.crashes.take():
            tally.fault("crash", place)
        if (changed := scene.state.changes()) and reply.is_error:
            tally.fault("changed state", f"{changed} after {reply.text[:150]}")
        if reply.is_success:
            tally.accepted += 1
            if not by_its_sender and _bound(endpoint, draft, body) != _bound(endpoint, draft, valid):
                tally.fault("forgery", body[:300].decode(errors="replace"))
        draft = None if changed else draft
    # Without this, a draft that had gone stale would pass for thousands of refusals.
    draft = draft or make(scene)
    if (reply := scene.post(prefix + endpoint.path, draft.encoded())).is_error:
        tally.fault("valid refused", reply.text)
    else:
        scene.exchanges[endpoint] = reply
    return tally


def _lie(random: Random, draft: Draft) -> bytes:
    while True:
        with suppress(AttributeError, KeyError, TypeError, ValueError):
            return draft._replace(content=mutations.of_json(random, draft.content, gently=True)).encoded()


def _bound(endpoint: Endpoint[Any, Any], draft: Draft, body: bytes) -> dict[str, Any]:
    return endpoint.request.model_validate(json.loads(body)).model_dump(include=set(draft.bound))


def _judge(
    tally: Tally, reply: httpx.Response, endpoint: Endpoint[Any, Any], documented: dict[str, Any]
) -> None:
    if reply.status_code == 500:
        tally.fault("500", "")
    elif str(reply.status_code) not in documented:
        tally.fault("undocumented status", str(reply.status_code))
    try:
        (endpoint.reply if reply.is_success else Problem).model_validate_json(reply.content)
    except ValidationError:
        tally.fault("schema mismatch", reply.text[:150])
