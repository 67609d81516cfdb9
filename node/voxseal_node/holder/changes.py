"""Changing a voice: read it, take the steps that are left, and read it again, until none is."""

from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

from voxseal_errors import UnavailableError, VoxsealError
from voxseal_node.holder.client import Client
from voxseal_node.holder.plans import AppointStep, EraseStep, ForestallStep, GrantStep, RevokeStep, Step
from voxseal_node.holder.signers import Account
from voxseal_node.protocol.signin import MinedTransaction
from voxseal_node.protocol.wire import Address, Hash
from voxseal_node.protocol.withdrawals import FIRST_GRANT

State = TypeVar("State")
Taken = dict[Step, MinedTransaction]
_MAX_ROUNDS = 12


class Converged(NamedTuple, Generic[State]):
    state: State
    """The fresh read on which nothing was left to do."""
    taken: Taken

    def transactions(self, *kinds: type[Step]) -> list[MinedTransaction]:
        return [mined for step, mined in self.taken.items() if isinstance(step, kinds)]

    def last(self, *kinds: type[Step]) -> MinedTransaction | None:
        return next(reversed(self.transactions(*kinds)), None)


def converge(
    read: Callable[[], State],
    plan: Callable[[State, Taken], Sequence[Step]],
    take: Callable[[State, Sequence[Step], Taken], None],
) -> Converged[State]:
    """A step fails if another device got there first. So a failure counts only if the plan is still the same."""
    taken: Taken = {}
    failed: tuple[Sequence[Step], VoxsealError] | None = None
    for _ in range(_MAX_ROUNDS):
        try:
            state = read()
            steps = plan(state, taken)
        except VoxsealError as error:
            raise (failed[1] if failed else error) from None
        if not steps:
            return Converged(state, taken)
        if failed and failed[0] == steps:
            raise failed[1]
        try:
            take(state, steps, taken)
            failed = None
        except VoxsealError as error:
            failed = [step for step in steps if step not in taken], error
    raise UnavailableError("something else keeps changing this voice, so this change may not hold; try again")


def take_steps(
    client: Client,
    account_for: Callable[[Hash], Account],
    relayer: Address,
    steps: Sequence[Step],
    taken: Taken,
) -> None:
    """Keepers hear of every withdrawal before any is relayed, and one step that fails holds up no other."""
    errors, relays = [], {}
    for step in steps:
        try:
            if relay := _begin(client, account_for(step.enrollment), relayer, step):
                relays[step] = relay
        except VoxsealError as error:
            errors.append(error)
    for step, relay in relays.items():
        try:
            taken[step] = relay()
        except VoxsealError as error:
            errors.append(error)
    if errors:
        raise errors[0]


def _begin(
    client: Client, account: Account, relayer: Address, step: Step
) -> Callable[[], MinedTransaction] | None:
    """Returns what sends the step to the chain, if it goes there."""
    match step:
        case ForestallStep(enrollment, verifier):
            if not client.begin_revoke(account, enrollment, verifier, FIRST_GRANT).heard:
                raise UnavailableError(
                    "too few keepers heard that a renewal must leave out a consent; try again"
                )
            return None
        case RevokeStep(enrollment, verifier, nonce):
            return client.begin_revoke(account, enrollment, verifier, nonce).relay
        case EraseStep(enrollment):
            return client.begin_erase(account, enrollment, relayer).relay
        case GrantStep(enrollment, verifier, nonce, terms, expiry):
            return lambda: client.grant(account, enrollment, verifier, terms, expiry, nonce=nonce)
        case AppointStep(enrollment, guardian, nonce):
            return lambda: client.appoint(account, enrollment, guardian, nonce, relayer)
