"""A valid request for each of a keeper's endpoints, as a dishonest holder, verifier or peer could write it."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np

from testkit.driver import random_hash
from testkit.fuzzing.harness import Harness
from testkit.fuzzing.seeds import Json, RequestSeed, plain, signed
from voxseal_node.holder.signers import Account
from voxseal_node.mpc import searching, sharing
from voxseal_node.protocol import identification, probes, sealing, verification
from voxseal_node.protocol.attempts import Attempt, Check, Decision, Settlement, SignedDecision
from voxseal_node.protocol.cids import digest_of
from voxseal_node.protocol.consent import Erase, Revocation, Revoke
from voxseal_node.protocol.enrollment import Deal, Enroll
from voxseal_node.protocol.lockout import HOLD_SECONDS
from voxseal_node.protocol.receipts import Query, ReadReceipts
from voxseal_node.protocol.searches import RelayedScan, Search
from voxseal_node.protocol.signing import Key
from voxseal_node.protocol.wire import Hash, from_hex, to_hex
from voxseal_node.protocol.withdrawals import Release
from voxseal_node.transport import endpoints
from voxseal_node.transport.endpoints import Endpoint

_SHARING = {"degree": 1, "keepers": 5}


def deposit(harness: Harness) -> RequestSeed:
    def finish(content: Json) -> Json:
        context = f"share {Deal.model_validate(content['deal']).digest(harness.domain)}"
        keys = harness.driver.committee.members[0].keys
        return content | {"share": to_hex(sealing.seal(keys, from_hex(content["share"]), context))}

    holder, share = harness.driver.holder().address, sharing.share_template(harness.template, **_SHARING)[0]
    deal = harness.client.new_deal(holder, holder)
    return RequestSeed({"deal": plain(deal), "share": to_hex(share)}, finish, ("deal", "share"))


def filing(harness: Harness) -> RequestSeed:
    def finish(content: Json) -> Json:
        manifest = json.dumps(content["manifest"]).encode()
        enroll = Enroll.model_validate({**content["enroll"], "manifest": digest_of(manifest)})
        enrolling = {"message": plain(enroll), "signature": to_hex(account.sign(enroll))}
        return content | {"enroll": enrolling, "manifest": to_hex(manifest)}

    account = harness.driver.holder()
    deal = harness.client.new_deal(account.address, account.address)
    dealt = harness.client.keepers.deal(harness.template, deal)
    enroll = deal.model_dump(exclude={"dealer"}) | {"expiry": deal.deadline}
    content = {"enroll": enroll, "manifest": plain(dealt.manifest), "neighbour": to_hex(dealt.ciphertexts[1])}
    return RequestSeed(content, finish, tuple(content))


def first_round(harness: Harness) -> RequestSeed:
    def finish(content: Json) -> Json:
        attempt = Attempt.model_validate(content["attempt"])
        digest = attempt.digest(harness.domain)
        shares, probe = _sealed(harness, content["probe"], f"probe {digest}")
        check = Check.model_validate({**content["check"], "attempt": digest, "shares": shares})
        return content | {
            "holder_signature": to_hex(harness.member[0].sign(attempt)),
            "check": plain(check),
            "signature": to_hex(harness.verifier.sign(check.digest(harness.domain))),
            "probe": probe,
        }

    attempt, share = _checked_attempt(harness).attempt, sharing.share_probe(harness.probe, **_SHARING)[0]
    content = {"attempt": plain(attempt), "check": {"factors": 1, "reported": 0}, "probe": to_hex(share)}
    return RequestSeed(content, finish, ("attempt", "check", "signature", "probe"))


def second_round(harness: Harness) -> RequestSeed:
    def finish(content: Json) -> Json:
        points = {
            sender: to_hex(sealing.encrypt(keys[sender], from_hex(point), f"point {asked} {sender} 0"))
            for sender, point in dict(content["points"]).items()
        }
        return content | {"points": points}

    requests = harness.driver.requests(_checked_attempt(harness), harness.probe)
    access = harness.client.ledger.access(harness.member[1], harness.verifier.address)
    asked = verification.point_label(requests[0].check.digest(harness.domain), access)
    own = harness.rig.keepers[0].keys.public
    keys = {str(index): keeper.keys.pair_key(own) for index, keeper in enumerate(harness.rig.keepers)}
    points = {
        str(index): to_hex(sealing.decrypt(keys[str(index)], answer.points[0], f"point {asked} {index} 0"))
        for index, answer in harness.driver.first_round(requests).items()
    }
    return RequestSeed({"attempt": requests[0].check.attempt, "points": points}, finish, ("attempt",))


def settlement(harness: Harness) -> RequestSeed:
    def finish(content: Json) -> Json:
        decisions = [
            SignedDecision(
                decision=decision, signature=keeper.context.key.sign(decision.digest(harness.domain))
            )
            for decision, keeper in zip(
                map(Decision.model_validate, content["decisions"]), harness.rig.keepers[1:], strict=False
            )
        ]
        return plain(Settlement(attempt=content["attempt"], decisions=tuple(decisions)))

    request = harness.driver.requests(_checked_attempt(harness), harness.probe)[0]
    harness.driver.first_round([request], [0])
    attempt, check = request.check.attempt, request.check.digest(harness.domain)
    decision = Decision(attempt=attempt, check=check, factors=1, outcome=1, consent=1)
    return RequestSeed({"attempt": attempt, "decisions": [plain(decision)] * 3}, finish, ("attempt",))


def scan(harness: Harness) -> RequestSeed:
    def finish(content: Json) -> Json:
        shares, probe = _sealed(harness, content["probe"], f"search {content['search']['nonce']}")
        search = Search.model_validate({**content["search"], "shares": shares})
        signature = to_hex(harness.verifier.sign(search.digest(harness.domain)))
        return {"search": plain(search), "signature": signature, "probe": probe}

    search, share = _searches(harness)[0].search, searching.share_search(harness.probe, **_SHARING)[0]
    return RequestSeed(
        {"search": plain(search), "probe": to_hex(share)}, finish, ("search", "signature", "probe")
    )


def match(harness: Harness) -> RequestSeed:
    def relayed(sender: int, points: str) -> Json:
        elements, keys = np.frombuffer(from_hex(points), np.uint8), harness.rig.keepers[sender % 5].keys
        sealed = identification.seal_scan(elements, digest, harness.driver.committee, sender, keys)
        return plain(RelayedScan(points=sealed.points, key=sealed.keys[0]))

    def finish(content: Json) -> Json:
        scans = dict(content["scans"])
        return content | {"scans": {sender: relayed(int(sender), points) for sender, points in scans.items()}}

    request = _searches(harness)[0]
    digest = request.search.digest(harness.domain)
    members = (len(harness.driver.keeper(0).call(endpoints.SCAN, request).points) - 28) // 2
    # Equal points lie on a constant polynomial, so each member has this score.
    scans = dict.fromkeys("01234", to_hex(np.full(members, 20_000, sharing.ELEMENT).tobytes()))
    return RequestSeed({"search": digest, "scans": scans, "last": False}, finish, ("search",))


def revocation(harness: Harness) -> RequestSeed:
    account, enrollment = harness.leaver
    consent = harness.client.ledger.consent(enrollment, harness.verifier.address)
    message = Revoke(
        enrollment=enrollment, verifier=harness.verifier.address, nonce=consent.nonce, deadline=harness.soon
    )
    return signed(message, account.sign, signer=account.address)


def erasure(harness: Harness) -> RequestSeed:
    account, enrollment = harness.leaver
    return signed(Erase(enrollment=enrollment, deadline=harness.soon), account.sign, signer=account.address)


def release(harness: Harness) -> RequestSeed:
    guardian, _, hold = _held(harness)
    return signed(Release(hold=hold), guardian.sign, signer=guardian.address)


def withdrawal_query(harness: Harness) -> RequestSeed:
    _, enrollment, _ = _held(harness)
    return RequestSeed({"enrollments": [enrollment, harness.member[1], random_hash()]})


def query(harness: Harness) -> RequestSeed:
    def finish(content: Json) -> Json:
        read = ReadReceipts.model_validate(content["query"]["read"])
        return content | {"signature": to_hex(account.sign(read))}

    (account, enrollment), keeper = harness.member, harness.rig.keepers[0]
    keeper.log.anchor()
    read = ReadReceipts(enrollment=enrollment, nonce=random_hash(), deadline=harness.soon)
    asked = Query(read=read, heads=1, size=64, earlier=(1, 63))
    return RequestSeed({"query": plain(asked)}, finish, ("signature",))


def _held(harness: Harness) -> tuple[Account, Hash, Hash]:
    """A guardian, their ward's enrollment, and the hold that they have placed on it at the first keeper."""
    (account, enrollment), verifier = harness.leaver, harness.verifier.address
    guardian = Account.of(Key(from_hex(enrollment)), harness.domain)
    if (named := harness.client.ledger.guardianship(enrollment)).guardian != guardian.address:
        harness.client.appoint(account, enrollment, guardian.address, named.nonce, verifier)
    harness.rig.advance(1, jobs=False)  # The same deadline again would be a replay.
    message = Revoke(enrollment=enrollment, verifier=verifier, nonce=0, deadline=harness.soon)
    revocation = Revocation(message=message, signer=guardian.address, signature=guardian.sign(message))
    harness.driver.keeper(0).call(endpoints.REVOKE, revocation)
    return guardian, enrollment, message.digest(harness.domain)


def _checked_attempt(harness: Harness) -> verification.CheckedAttempt:
    harness.rig.advance(HOLD_SECONDS + 1, jobs=False)  # Unfinished attempts would use up the member's slots.
    return harness.driver.checked_attempt(*harness.member)


def _searches(harness: Harness) -> list[Any]:
    assert harness.member
    harness.rig.advance(HOLD_SECONDS + 1, jobs=False)
    harness.rig.keepers[0].galleries.refresh()  # Or else the first search would copy the chain's changes.
    return harness.driver.search_requests(harness.probe)


def _sealed(harness: Harness, share: str, context: str) -> tuple[str, Json]:
    commitment, sealed = probes.seal([from_hex(share)] * 5, harness.driver.channels, context)
    return commitment, plain(sealed[0])


SEEDS: dict[Endpoint[Any, Any], Callable[[Harness], RequestSeed]] = {
    endpoints.DEPOSIT: deposit,
    endpoints.FILE_MANIFEST: filing,
    endpoints.SECOND_ROUND: second_round,
    endpoints.FIRST_ROUND: first_round,
    endpoints.SETTLE: settlement,
    endpoints.SCAN: scan,
    endpoints.MATCH: match,
    endpoints.READ_RECEIPTS: query,
    endpoints.READ_WITHDRAWALS: withdrawal_query,
    endpoints.RELEASE: release,
    endpoints.REVOKE: revocation,
    endpoints.ERASE: erasure,
}
