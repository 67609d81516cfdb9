"""Faults in the chain, or in the node through which keepers and verifiers see it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from testkit.driver import FREE_SPEECH
from testkit.faults.workload import Person, Workload
from testkit.processes import eventually
from testkit.rpc_proxy import refusal
from voxseal_node.protocol.consent import Revocation, Revoke
from voxseal_node.protocol.signin import MinedTransaction
from voxseal_node.transport import endpoints


def node_down(workload: Workload) -> None:
    person = workload.someone()
    with workload.rig.proxy.answering(lambda caller, request: None):
        workload.expect_refusal(person)


def node_stale(workload: Workload) -> None:
    """The consent is revoked on chain, without telling keepers, and their node shows a block from before."""
    rig, driver, person = workload.rig, workload.driver, workload.someone()
    nonce = workload.ledger.consent(person.enrollment, driver.key.address).nonce
    deadline = driver.client.now() + 600
    revoke = Revoke(enrollment=person.enrollment, verifier=driver.key.address, nonce=nonce, deadline=deadline)
    lag = rig.network.max_head_age // rig.block_time + 3
    eventually(lambda: workload.ledger.latest_block().number - lag >= person.granted)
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
        workload.expect_refusal(person)
    workload.expect_refusal(person)
    workload.erase(person)


def reorg_over_consent(workload: Workload) -> None:
    """A revocation must hold while it is off the chain, and a grant must not. Both must come back."""
    client, verifier, person = workload.driver.client, workload.driver.key.address, workload.someone()

    def revoked() -> bool:
        return workload.ledger.consent(person.enrollment, verifier).revoked

    with _reorged(workload, lambda: workload.driver.revoke(person.account, person.enrollment), revoked):
        _expect_withdrawn(workload, person)
    grant = person.account, person.enrollment, verifier, FREE_SPEECH, client.now() + 86_400
    with _reorged(workload, lambda: client.grant(*grant), lambda: not revoked()):
        _expect_withdrawn(workload, person)
    person.withdrawn = False
    workload.expect_recovery(lambda: workload.check(person) == "accepted")


def reorg_over_erase(workload: Workload) -> None:
    client, verifier, person = workload.driver.client, workload.driver.key.address, workload.someone()
    with _reorged(
        workload,
        lambda: client.erase(person.account, person.enrollment, verifier),
        lambda: workload.ledger.enrollment(person.enrollment).erased,
    ):
        _expect_withdrawn(workload, person)
    workload.erase(person)


def _expect_withdrawn(workload: Workload, person: Person) -> None:
    person.withdrawn = True
    workload.expect_refusal(person)


@contextmanager
def _reorged(
    workload: Workload, transact: Callable[[], MinedTransaction | None], on_chain: Callable[[], bool]
) -> Iterator[None]:
    """The transaction is acknowledged, then off the chain until the block ends, then expected back."""
    rig = workload.rig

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
    workload.expect_recovery(on_chain)
