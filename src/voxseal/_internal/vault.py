"""The example vault on the embedded network, whose spare account owns it and pays for its transactions."""

from decimal import Decimal
from typing import Annotated

from pydantic import Field

from voxseal_node.chain.accounts import Payer
from voxseal_node.chain.contracts import Contract, deployment
from voxseal_node.embedded.home import EmbeddedHome
from voxseal_node.holder.client import Client
from voxseal_node.protocol.attestation import Attestation
from voxseal_node.protocol.signin import MinedTransaction
from voxseal_node.protocol.wire import Address, Hash, parse

Ether = Annotated[Decimal, Field(ge=0, lt=10**9, decimal_places=18)]


class Vaults:
    """Amounts are in ether, as decimal text."""

    def __init__(self, client: Client, home: EmbeddedHome) -> None:
        self._client = client
        self._owner = Payer(client.ledger.rpc, home.spare_key())

    def create(self, enrollment: Hash, verifier: Address, deposit: str, daily_limit: str) -> Address:
        identities = self._client.network.contracts.identities
        self._client.ledger.access(enrollment, verifier).require_allowed()
        call = deployment(
            self._client.ledger.rpc, "Vault", identities, enrollment, verifier, _wei(daily_limit)
        )
        return self._owner.deploy(call._replace(value=_wei(deposit)))[0]

    def action(self, vault: str, recipient: str, amount: str) -> Hash:
        return str(self._at(vault).read("actionFor", *_payment(recipient, amount)))

    def withdraw(
        self, vault: str, recipient: str, amount: str, attestation: Attestation | None
    ) -> MinedTransaction:
        contract, payment = self._at(vault), _payment(recipient, amount)
        contract.read("OWNER")  # A call to an address with no code would succeed, and pay nothing.
        if attestation is None:
            return self._owner.transact(contract.build_call("withdraw", *payment))
        return self._owner.transact(contract.build_call("withdrawByVoice", *payment, attestation))

    def _at(self, vault: str) -> Contract:
        return Contract(self._client.ledger.rpc, "Vault", parse(Address, vault, "the vault's address"))


def _payment(recipient: str, amount: str) -> tuple[Address, int]:
    return parse(Address, recipient, "the recipient's address"), _wei(amount)


def _wei(ether: str) -> int:
    return int(parse(Ether, ether, "the amount of ether") * 10**18)
