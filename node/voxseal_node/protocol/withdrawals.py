"""What keepers know of withdrawals and the chain does not: those that nobody relayed, and what guardians did.

The contract lets a holder's key grant a consent again, whoever revoked it. So keepers record a guardian's
revocation as a *hold*, and refuse that verifier until the same guardian or the verifier itself releases it.
A release revokes whatever was granted meanwhile, since a thief may have granted it.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from pydantic import Field

from voxseal_node.protocol.consent import REFUSALS, Status
from voxseal_node.protocol.signing import Typed
from voxseal_node.protocol.wire import ZERO_ADDRESS, Address, Blob, Hash, Message, Time, Uint32

FIRST_GRANT = 1
"""A consent's nonce once it has been granted. Keepers take a revocation of it even before then."""
MAX_QUERIED = 256
_MAX_DOUBTFUL = 4
"""Signatures that one keeper's word alone can ask for at a time."""
HELD = "a guardian revoked this service's consent; the guardian or the service must approve a new one"
NOT_YOUR_HOLD = "only the guardian who revoked this consent, or the service itself, can approve a new one"


class Release(Typed):
    """It names one hold, so it cannot be replayed against a later one and needs no deadline."""

    hold: Hash
    """The digest of the guardian's `Revoke`."""
    keeper: Address = ZERO_ADDRESS
    """The only keeper at which it counts, or zero for all of them."""


class SignedRelease(Message):
    message: Release
    signer: Address
    """The guardian who placed the hold, or the verifier that it is against."""
    signature: Blob


class Hold(NamedTuple):
    digest: Hash
    guardian: Address
    verifier: Address


class GuardianAction(Message):
    digest: Hash
    """Of the `Revoke` or `Erase` that the guardian signed."""
    action: Literal["revoked", "erased"]
    guardian: Address
    verifier: Address | None
    """Whose consent was revoked."""
    time: Time
    """When the keeper was told."""
    holds: bool
    """Whether this is a revocation that has not been released."""


class Withdrawals(Message):
    """Of one enrollment."""

    ended: bool = False
    """The keeper had its fragment and will never serve it again: it was erased, or has expired."""
    revoked: dict[Address, Uint32] = Field(default_factory=dict)
    """For each verifier, the nonce up to which consents are revoked."""
    guardian_actions: tuple[GuardianAction, ...] = ()
    """Those on this enrollment, and holds on others that cover it too. Oldest first."""

    def holds_on(self, verifier: Address) -> list[GuardianAction]:
        return [action for action in self.guardian_actions if action.holds and action.verifier == verifier]

    def refusal(self, verifier: Address, nonce: int) -> str | None:
        """Why this keeper would refuse a check under the consent with this nonce, if it would."""
        if self.ended:
            return REFUSALS[Status.ERASED]
        if self.holds_on(verifier):
            return HELD
        return REFUSALS[Status.REVOKED] if nonce <= self.revoked.get(verifier, -1) else None


class WithdrawalQuery(Message):
    """It needs no signature, since a relayed withdrawal shows as much on the chain."""

    enrollments: tuple[Hash, ...] = Field(min_length=1, max_length=MAX_QUERIED)


class WithdrawalReport(Message):
    enrollments: dict[Hash, Withdrawals]

    def of(self, enrollment: Hash) -> Withdrawals:
        return self.enrollments.get(enrollment, Withdrawals())


def releases_for(holds: Mapping[Address, set[Hash]], degree: int) -> list[Release]:
    """What to sign, to end the holds that each keeper reports.

    A lying keeper could name somebody else's hold, or one that is yet to be placed. So unless more than `degree`
    keepers name a hold, its release counts only at the keeper that did.
    """
    named_by = Counter(hold for reported in holds.values() for hold in reported)
    releases = [Release(hold=hold) for hold, keepers in named_by.items() if keepers > degree]
    for keeper, reported in holds.items():
        doubtful = sorted(hold for hold in reported if named_by[hold] <= degree)
        releases += [Release(hold=hold, keeper=keeper) for hold in doubtful[:_MAX_DOUBTFUL]]
    return releases


def released(answers: Sequence[Withdrawals], degree: int) -> list[Hold]:
    """The holds that more than `degree` keepers saw released, so that an honest one did."""
    said: Counter[Hold] = Counter()
    for answer in answers:
        ended = (action for action in answer.guardian_actions if not action.holds)
        said.update({Hold(a.digest, a.guardian, a.verifier) for a in ended if a.verifier})
    return [hold for hold, keepers in said.items() if keepers > degree]


def agreed(answers: Sequence[Withdrawals], degree: int) -> Withdrawals:
    """What more than `degree` keepers say. One of them is honest, and the rest are too few to make a check."""
    nonces, copies = defaultdict(list), defaultdict(list)
    for answer in answers:
        for verifier, nonce in answer.revoked.items():
            nonces[verifier].append(nonce)
        once = {(a.digest, a.action, a.guardian, a.verifier): a for a in answer.guardian_actions}
        for key, action in once.items():
            copies[key].append(action)
    actions = [
        same[0].model_copy(
            update={
                "time": sorted(action.time for action in same)[len(same) // 2],
                "holds": sum(action.holds for action in same) > degree,
            }
        )
        for same in copies.values()
        if len(same) > degree
    ]
    return Withdrawals(
        ended=sum(answer.ended for answer in answers) > degree,
        revoked={v: sorted(said, reverse=True)[degree] for v, said in nonces.items() if len(said) > degree},
        guardian_actions=tuple(sorted(actions, key=lambda action: action.time)),
    )
