"""Faults in the chain, or in the node through which keepers and verifiers see it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from testkit.faults.people import People, Person
from testkit.insiders import FREE_SPEECH
from testkit.proxy import refusal
from testkit.waiting import eventually
from voxseal_node.protocol.consent import Revocation, Revoke
from voxseal_node.protocol.signin import Mined
from voxseal_node.transport import endpoints


def node_down(people: People) -> None:
    person = people.someone()
    with people.rig.proxy.answering(lambda caller, request: None):
        people.expect_refusal(person)


def node_stale(people: People) -> None:
    """The consent is revoked on chain, without telling keepers, and their node shows a block from before."""
    rig, insiders, person = people.rig, people.insiders, people.someone()
    nonce = people.ledger.consent(person.enrollment, insiders.key.address).nonce
    deadline = insiders.client.now() + 600
    revoke = Revoke(
        enrollment=person.enrollment, verifier=insiders.key.address, nonce=nonce, deadline=deadline
    )
    lag = rig.network.max_head_age // rig.block_time + 3
    eventually(lambda: people.ledger.rpc.block("latest").number - lag >= person.granted)
    revocation = Revocation(
        message=revoke, signer=person.account.address, signature=person.account.sign(revoke)
    )
    stale = rig.verifiers[0].remote.call(endpoints.RELAY_REVOKE, revocation).block - lag
    person.withdrawn = True
    tags = {"latest": hex(stale), "pending": hex(stale), "finalized": hex(stale - rig.anvil.final_blocks)}

    def lagging(_: str, request: dict[str, Any]) -> Any:
        params = [tags.get(value, value) if isinstance(value, str) else value for value in request["params"]]
        return rig.proxy.forward(request | {"params": params})

    with rig.proxy.answering(lagging):
        people.expect_refusal(person)
    people.expect_refusal(person)
    people.erase(person)


def reorg_over_consent(people: People) -> None:
    """A revocation must hold while it is off the chain, and a grant must not. Both must come back."""
    client, verifier, person = people.insiders.client, people.insiders.key.address, people.someone()

    def revoked() -> bool:
        return people.ledger.consent(person.enrollment, verifier).revoked

    with _reorged(people, lambda: client.revoke(person.account, person.enrollment, verifier), revoked):
        _expect_withdrawn(people, person)
    grant = person.account, person.enrollment, verifier, FREE_SPEECH, client.now() + 86_400
    with _reorged(people, lambda: client.grant(*grant), lambda: not revoked()):
        _expect_withdrawn(people, person)
    person.withdrawn = False
    people.expect_recovery(lambda: people.check(person) == "accepted")


def reorg_over_erase(people: People) -> None:
    client, verifier, person = people.insiders.client, people.insiders.key.address, people.someone()
    with _reorged(
        people,
        lambda: client.erase(person.account, person.enrollment, verifier),
        lambda: people.ledger.enrollment(person.enrollment).erased,
    ):
        _expect_withdrawn(people, person)
    people.erase(person)


def _expect_withdrawn(people: People, person: Person) -> None:
    person.withdrawn = True
    people.expect_refusal(person)


@contextmanager
def _reorged(
    people: People, transact: Callable[[], Mined | None], on_chain: Callable[[], bool]
) -> Iterator[None]:
    """The transaction is acknowledged, then off the chain until the block ends, then expected back."""
    rig = people.rig

    def withholding(_: str, request: dict[str, Any]) -> Any:
        sending = request["method"] == "eth_sendRawTransaction"
        return refusal("the pool is full") if sending else rig.proxy.forward(request)

    mined = transact()
    with rig.proxy.answering(withholding):
        with rig.stalled():
            rig.anvil.reorg_from(mined.block)
        if on_chain():
            raise RuntimeError("the reorg left the transaction on the chain, so nothing was tested")
        yield
    people.expect_recovery(on_chain)
