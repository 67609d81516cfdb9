"""The two rounds of a verification, in the order that they happen.

    verifier   deal_probe or report_failure   one signed Check, with a sealed share for each keeper
    keeper     admit, answer                  its point on the score's polynomial, sealed to each peer
    keeper     open_answers                   the score, from the points that the verifier relays
    verifier   rounds.tally                   the outcome that 2t+1 keepers signed

The verifier sees only ciphertext and the outcome. A keeper sees the score and never a vector.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from voxseal_errors import InputError, NotAuthorisedError, UndecodableError
from voxseal_node.mpc import sharing
from voxseal_node.protocol import probes, sealing
from voxseal_node.protocol.attempts import (
    Answer,
    Attempt,
    Check,
    FirstRound,
    Outcome,
    SecondRound,
    Settlement,
    SignedDecision,
)
from voxseal_node.protocol.committee import Committee
from voxseal_node.protocol.consent import Access, Factors
from voxseal_node.protocol.enrollment import share_length
from voxseal_node.protocol.signing import Domain, Key, SignatureCheck, is_signed_by
from voxseal_node.protocol.wire import ZERO_HASH, Hash

MAX_ATTEMPT_SECONDS = 900
"""How far ahead an attempt may expire, which bounds how long a verifier can sit on a signature."""


class CheckedAttempt(NamedTuple):
    """An attempt, and which factors the verifier checked for it."""

    attempt: Attempt
    holder_signature: bytes | None
    factors: Factors


def deal_probe(
    checked: CheckedAttempt,
    probe: ArrayLike,
    committee: Committee,
    channels: Sequence[probes.Channel],
    key: Key,
    domain: Domain,
) -> list[FirstRound]:
    shares = sharing.share_probe(probe, degree=committee.degree, keepers=len(committee.members))
    commitment, sealed = probes.seal(shares, channels, f"probe {checked.attempt.digest(domain)}")
    request = _sign(checked, Outcome.UNFINISHED, commitment, key, domain)
    return [request.model_copy(update={"probe": own}) for own in sealed]


def report_failure(
    checked: CheckedAttempt, failure: Outcome, committee: Committee, key: Key, domain: Domain
) -> list[FirstRound]:
    return [_sign(checked, failure, ZERO_HASH, key, domain)] * len(committee.members)


def authenticate(request: FirstRound, domain: Domain) -> Hash:
    """The Check's digest, if the verifier that the attempt names signed it for that attempt."""
    check = request.check.digest(domain)
    signed = is_signed_by(request.attempt.verifier, check, request.signature)
    if not signed or request.check.attempt != request.attempt.digest(domain):
        raise NotAuthorisedError("the verifier did not sign this request for this chain and contract")
    if request.check.reported not in (Outcome.UNFINISHED, Outcome.WRONG_PHRASE, Outcome.REPLAY):
        raise NotAuthorisedError("a verifier can report only a wrong phrase or a replay")
    return check


def admit(
    checked: CheckedAttempt, access: Access, verify_signature: SignatureCheck, domain: Domain, now: int
) -> None:
    """Refuse an attempt unless the consent is live and every factor that it needs is there."""
    access.require_allowed()
    access.require_factors(checked.factors)
    if not now <= checked.attempt.expiry <= now + MAX_ATTEMPT_SECONDS:
        raise NotAuthorisedError(f"an attempt must expire within {MAX_ATTEMPT_SECONDS} s from now; sign anew")
    if Factors.KEY in checked.factors and not verify_signature(
        access.holder, checked.attempt.digest(domain), checked.holder_signature or b""
    ):
        raise NotAuthorisedError("the holder did not sign this attempt")


def open_probe(request: FirstRound, index: int, keys: sealing.KeeperKeys) -> bytes:
    check, verifier = request.check, request.attempt.verifier
    return probes.unseal(request.probe, check.shares, verifier, f"probe {check.attempt}", index, keys)


def require_dimension(probe_share: bytes, fragment: bytes) -> None:
    """Known from the fragment's length, so a probe that cannot be scored is refused before it is logged."""
    if len(probe_share) != share_length(fragment) + 2:
        raise InputError("the probe does not have the enrollment's dimension; check the verifier's model")


def point_label(check: Hash, access: Access) -> str:
    """What keepers' points are bound to. With the consent's nonce in it, keepers never decide one Check under
    different terms."""
    return f"{check} {access.nonce}"


def answer(
    template_share: bytes,
    probe_share: bytes,
    label: str,
    committee: Committee,
    index: int,
    keys: sealing.KeeperKeys,
) -> Answer:
    point = sharing.score_point(template_share, probe_share).to_bytes(2)
    return Answer(
        points=tuple(
            sealing.encrypt(keys.pair_key(peer.keys), point, f"point {label} {index} {peer_index}")
            for peer_index, peer in enumerate(committee.members)
        )
    )


def open_answers(
    sealed: Mapping[int, bytes], label: str, committee: Committee, index: int, keys: sealing.KeeperKeys
) -> tuple[int, int]:
    """The score, and a bit for each keeper whose answer was authentic and who therefore logged the attempt."""
    points = {}
    for sender, peer in enumerate(committee.members):
        context = f"point {label} {sender} {index}"
        with suppress(sealing.DecryptionError):
            point = sealing.decrypt(keys.pair_key(peer.keys), sealed.get(sender, b""), context)
            points[sender] = int.from_bytes(point) % sharing.PRIME
    score = sharing.open_score(points, degree=committee.degree)
    if score is None or len(points) < committee.answers_needed:
        raise UndecodableError(f"fewer than {committee.answers_needed} keepers gave answers that agree")
    return score, sum(1 << sender for sender in points)


def decide(score: int, access: Access) -> Outcome:
    return Outcome.ACCEPTED if score >= access.threshold else Outcome.REJECTED


class CheckExchange:
    """A verification's two rounds, as `rounds.Exchange`."""

    def __init__(self, requests: Sequence[FirstRound], domain: Domain) -> None:
        self.requests = requests
        self._check = requests[0].check
        self._digest = self._check.digest(domain)

    def early_vote(self, answer: Answer) -> SignedDecision | None:
        return answer.decision if self._check.reported else None

    def can_relay(self, answer: Answer) -> bool:
        return not self._check.reported and len(answer.points) == len(self.requests)

    def second_round(self, index: int, answers: Mapping[int, Answer], *, last: bool) -> SecondRound:
        points = {sender: answer.points[index] for sender, answer in answers.items()}
        return SecondRound(attempt=self._check.attempt, points=points)

    def is_about_this(self, vote: SignedDecision) -> bool:
        return vote.decision.check == self._digest

    def settlement(self, votes: tuple[Any, ...]) -> Settlement:
        """The agreed decisions, for a keeper that missed its second round."""
        return Settlement(attempt=self._check.attempt, decisions=votes)


def _sign(checked: CheckedAttempt, reported: Outcome, shares: Hash, key: Key, domain: Domain) -> FirstRound:
    check = Check(
        attempt=checked.attempt.digest(domain), factors=checked.factors, reported=reported, shares=shares
    )
    return FirstRound(
        attempt=checked.attempt,
        holder_signature=checked.holder_signature,
        check=check,
        signature=key.sign(check.digest(domain)),
        probe=None,
    )
