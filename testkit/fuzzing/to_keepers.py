"""A valid request for each of a keeper's endpoints, as a dishonest holder, verifier or peer could write it."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np

from testkit.fuzzing.drafts import Draft, Json, plain, signed
from testkit.fuzzing.scene import Scene
from testkit.insiders import fresh
from voxseal_node.mpc import searching, sharing
from voxseal_node.protocol import identification, probes, sealing, verification
from voxseal_node.protocol.attempts import Attempt, Check, Decision, Settlement, SignedDecision
from voxseal_node.protocol.cids import digest_of
from voxseal_node.protocol.consent import Erase, Revoke
from voxseal_node.protocol.enrollment import Deal, Enroll
from voxseal_node.protocol.lockout import HOLD_SECONDS
from voxseal_node.protocol.receipts import Query, ReadReceipts
from voxseal_node.protocol.searches import RelayedScan, Search
from voxseal_node.protocol.wire import from_hex, to_hex
from voxseal_node.transport import endpoints
from voxseal_node.transport.endpoints import Endpoint

_SHARING = {"degree": 1, "keepers": 5}


def deposit(scene: Scene) -> Draft:
    def finish(content: Json) -> Json:
        context = f"share {Deal.model_validate(content['deal']).digest(scene.domain)}"
        keys = scene.insiders.committee.members[0].keys
        return content | {"share": to_hex(sealing.seal(keys, from_hex(content["share"]), context))}

    holder, share = scene.insiders.holder().address, sharing.share_template(scene.template, **_SHARING)[0]
    deal = scene.client.new_deal(holder, holder)
    return Draft({"deal": plain(deal), "share": to_hex(share)}, finish, ("deal", "share"))


def filing(scene: Scene) -> Draft:
    def finish(content: Json) -> Json:
        manifest = json.dumps(content["manifest"]).encode()
        enroll = Enroll.model_validate({**content["enroll"], "manifest": digest_of(manifest)})
        enrolling = {"message": plain(enroll), "signature": to_hex(account.sign(enroll))}
        return content | {"enroll": enrolling, "manifest": to_hex(manifest)}

    account = scene.insiders.holder()
    deal = scene.client.new_deal(account.address, account.address)
    dealt = scene.client.keepers.deal(scene.template, deal)
    enroll = deal.model_dump(exclude={"dealer"}) | {"expiry": deal.deadline}
    content = {"enroll": enroll, "manifest": plain(dealt.manifest), "neighbour": to_hex(dealt.ciphertexts[1])}
    return Draft(content, finish, tuple(content))


def first_round(scene: Scene) -> Draft:
    def finish(content: Json) -> Json:
        attempt = Attempt.model_validate(content["attempt"])
        digest = attempt.digest(scene.domain)
        shares, probe = _sealed(scene, content["probe"], f"probe {digest}")
        check = Check.model_validate({**content["check"], "attempt": digest, "shares": shares})
        return content | {
            "holder_signature": to_hex(scene.member[0].sign(attempt)),
            "check": plain(check),
            "signature": to_hex(scene.verifier.sign(check.digest(scene.domain))),
            "probe": probe,
        }

    attempt, share = _heard(scene).attempt, sharing.share_probe(scene.probe, **_SHARING)[0]
    content = {"attempt": plain(attempt), "check": {"factors": 1, "reported": 0}, "probe": to_hex(share)}
    return Draft(content, finish, ("attempt", "check", "signature", "probe"))


def second_round(scene: Scene) -> Draft:
    def finish(content: Json) -> Json:
        points = {
            sender: to_hex(sealing.encrypt(keys[sender], from_hex(point), f"point {asked} {sender} 0"))
            for sender, point in dict(content["points"]).items()
        }
        return content | {"points": points}

    requests = scene.insiders.requests(_heard(scene), scene.probe)
    access = scene.client.ledger.access(scene.member[1], scene.verifier.address)
    asked = verification.question(requests[0].check.digest(scene.domain), access)
    own = scene.rig.keepers[0].keys.public
    keys = {str(place): keeper.keys.pair_key(own) for place, keeper in enumerate(scene.rig.keepers)}
    points = {
        str(place): to_hex(sealing.decrypt(keys[str(place)], answer.points[0], f"point {asked} {place} 0"))
        for place, answer in scene.insiders.first_round(requests).items()
    }
    return Draft({"attempt": requests[0].check.attempt, "points": points}, finish, ("attempt",))


def settlement(scene: Scene) -> Draft:
    def finish(content: Json) -> Json:
        decisions = [
            SignedDecision(
                decision=decision, signature=keeper.context.key.sign(decision.digest(scene.domain))
            )
            for decision, keeper in zip(
                map(Decision.model_validate, content["decisions"]), scene.rig.keepers[1:], strict=False
            )
        ]
        return plain(Settlement(attempt=content["attempt"], decisions=tuple(decisions)))

    request = scene.insiders.requests(_heard(scene), scene.probe)[0]
    scene.insiders.first_round([request], [0])
    attempt, check = request.check.attempt, request.check.digest(scene.domain)
    decision = Decision(attempt=attempt, check=check, factors=1, outcome=1, consent=1)
    return Draft({"attempt": attempt, "decisions": [plain(decision)] * 3}, finish, ("attempt",))


def scan(scene: Scene) -> Draft:
    def finish(content: Json) -> Json:
        shares, probe = _sealed(scene, content["probe"], f"search {content['search']['nonce']}")
        search = Search.model_validate({**content["search"], "shares": shares})
        signature = to_hex(scene.verifier.sign(search.digest(scene.domain)))
        return {"search": plain(search), "signature": signature, "probe": probe}

    search, share = _searches(scene)[0].search, searching.share_search(scene.probe, **_SHARING)[0]
    return Draft({"search": plain(search), "probe": to_hex(share)}, finish, ("search", "signature", "probe"))


def match(scene: Scene) -> Draft:
    def relayed(sender: int, points: str) -> Json:
        elements, keys = np.frombuffer(from_hex(points), np.uint8), scene.rig.keepers[sender % 5].keys
        sealed = identification.seal_scan(elements, digest, scene.insiders.committee, sender, keys)
        return plain(RelayedScan(points=sealed.points, key=sealed.keys[0]))

    def finish(content: Json) -> Json:
        scans = dict(content["scans"])
        return content | {"scans": {sender: relayed(int(sender), points) for sender, points in scans.items()}}

    request = _searches(scene)[0]
    digest = request.search.digest(scene.domain)
    members = (len(scene.insiders.keeper(0).call(endpoints.SCAN, request).points) - 28) // 2
    # Equal points lie on a constant polynomial, so each member has this score.
    scans = dict.fromkeys("01234", to_hex(np.full(members, 20_000, sharing.ELEMENT).tobytes()))
    return Draft({"search": digest, "scans": scans, "last": False}, finish, ("search",))


def revocation(scene: Scene) -> Draft:
    account, enrollment = scene.leaver
    consent = scene.client.ledger.consent(enrollment, scene.verifier.address)
    message = Revoke(
        enrollment=enrollment, verifier=scene.verifier.address, nonce=consent.nonce, deadline=scene.soon
    )
    return signed(message, account.sign, signer=account.address)


def erasure(scene: Scene) -> Draft:
    account, enrollment = scene.leaver
    return signed(Erase(enrollment=enrollment, deadline=scene.soon), account.sign, signer=account.address)


def query(scene: Scene) -> Draft:
    def finish(content: Json) -> Json:
        read = ReadReceipts.model_validate(content["query"]["read"])
        return content | {"signature": to_hex(account.sign(read))}

    (account, enrollment), keeper = scene.member, scene.rig.keepers[0]
    keeper.log.anchor()
    read = ReadReceipts(enrollment=enrollment, nonce=fresh(), deadline=scene.soon)
    asked = Query(read=read, heads=1, size=64, earlier=(1, 63))
    return Draft({"query": plain(asked)}, finish, ("signature",))


def _heard(scene: Scene) -> verification.CheckedAttempt:
    scene.rig.advance(HOLD_SECONDS + 1, jobs=False)  # Unfinished attempts would use up the member's places.
    return scene.insiders.heard(*scene.member)


def _searches(scene: Scene) -> list[Any]:
    assert scene.member
    scene.rig.advance(HOLD_SECONDS + 1, jobs=False)
    scene.rig.keepers[0].galleries.keep_up()  # Or else the first search would copy the chain's changes.
    return scene.insiders.searches(scene.probe)


def _sealed(scene: Scene, share: str, context: str) -> tuple[str, Json]:
    commitment, sealed = probes.seal([from_hex(share)] * 5, scene.insiders.channels, context)
    return commitment, plain(sealed[0])


DRAFTS: dict[Endpoint[Any, Any], Callable[[Scene], Draft]] = {
    endpoints.DEPOSIT: deposit,
    endpoints.FILE_MANIFEST: filing,
    endpoints.SECOND_ROUND: second_round,
    endpoints.FIRST_ROUND: first_round,
    endpoints.SETTLE: settlement,
    endpoints.SCAN: scan,
    endpoints.MATCH: match,
    endpoints.READ_RECEIPTS: query,
    endpoints.REVOKE: revocation,
    endpoints.ERASE: erasure,
}
