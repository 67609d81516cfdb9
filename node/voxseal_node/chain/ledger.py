"""What the contracts say, in the protocol's own types."""

from collections.abc import Iterator
from typing import NamedTuple

from voxseal_errors import NotAuthorisedError
from voxseal_node.chain.contracts import Contract, address_in
from voxseal_node.chain.rpc import Rpc
from voxseal_node.network import Contracts, NamedModel, Network
from voxseal_node.protocol.consent import REFUSALS, SCOPE_VERIFY, Access, Status
from voxseal_node.protocol.receipts import Head
from voxseal_node.protocol.searches import Change, SearchAccess
from voxseal_node.protocol.signing import signer_of
from voxseal_node.protocol.wire import Address, Hash


class Enrollment(NamedTuple):
    """As `Enrollments.Enrollment`."""

    holder: Address
    expiry: int
    committee: int
    model_number: int
    erased: bool
    manifest: Hash


class Consent(NamedTuple):
    """As `Consents.Consent`."""

    scope: int
    waivers: int
    strictness: int
    hourly_limit: int
    expiry: int
    nonce: int
    revoked: bool


class Guardianship(NamedTuple):
    """As `Enrollments.Guardianship`."""

    guardian: Address
    nonce: int
    outgoing: Address
    outgoing_until: int


class Ledger:
    def __init__(self, rpc: Rpc, contracts: Contracts) -> None:
        self.rpc = rpc
        self.nodes = Contract(rpc, "Nodes", contracts.nodes)
        self.models = Contract(rpc, "Models", contracts.models)
        self.identities = Contract(rpc, "Identities", contracts.identities)
        self.anchors = Contract(rpc, "Anchors", contracts.anchors)
        self.licences = Contract(rpc, "Licences", contracts.licences)
        self.commitments = Contract(rpc, "Commitments", contracts.commitments)

    @classmethod
    def of(cls, network: Network, rpc: str | None = None) -> "Ledger":
        return cls(Rpc(rpc or network.rpc, chain_id=network.chain_id), network.contracts)

    def access(self, enrollment: Hash, verifier: Address, scope: int = SCOPE_VERIFY) -> Access:
        return Access(*self.identities.read("accessTo", enrollment, verifier, scope))

    def search_access(self, verifier: Address, model: Hash) -> SearchAccess:
        return SearchAccess(*self.identities.read("searchAccess", verifier, model))

    def gallery_changes(self, first_block: int) -> Iterator[list[tuple[int, Change, bytes]]]:
        """Page by page, up to the head: each one's revision, and the bytes that the history's hash takes in."""
        contract = self.identities
        for _, events in contract.events(["GalleryChanged"], first_block, self.rpc.block("latest").number):
            yield [(int(e.indexed[0], 16), Change(*contract.values_in(e)[0]), e.data) for e in events]

    def has_joined(self, enrollment: Hash) -> bool:
        return bool(self.identities.read("hasJoined", enrollment))

    def enrollment(self, enrollment: Hash) -> Enrollment:
        return Enrollment(*self.identities.read("enrollmentAt", enrollment))

    def consent(self, enrollment: Hash, verifier: Address) -> Consent:
        return Consent(*self.identities.read("consentOf", enrollment, verifier))

    def guardianship(self, enrollment: Hash) -> Guardianship:
        return Guardianship(*self.identities.read("guardianshipOf", enrollment))

    def committee(self, number: int) -> tuple[int, tuple[Address, ...]]:
        """Its degree and its keepers."""
        degree, _, keepers = self.nodes.read("committeeAt", number)
        return degree, keepers

    def is_active(self, verifier: Address) -> bool:
        return bool(self.nodes.read("verifierAccepts", verifier, 0)[0])

    def allows(self, verifier: Address, waivers: int) -> bool:
        return bool(self.nodes.read("verifierAccepts", verifier, waivers)[1])

    def require_licensed(self, model: NamedModel, verifier: Address) -> None:
        """For what comes before there is an enrollment. After that, `access` says it."""
        if model.licensed:
            _, description, _ = self.models.read("modelAt", self.models.read("numberOf", model.id))
            if not self.licences.read("covers", self.models.read("productOf", description), verifier):
                raise NotAuthorisedError(REFUSALS[Status.UNLICENSED])

    def is_signed_by(self, signer: Address, digest: Hash, signature: bytes) -> bool:
        """A plain key's signature is checked here. Only a contract wallet's needs a call."""
        if signer_of(digest, signature) == signer:
            return True
        return bool(self.identities.read("isSignedBy", signer, digest, signature))

    def require_may_withdraw(self, enrollment: Hash, signer: Address, digest: Hash, signature: bytes) -> None:
        may = self.identities.read("mayWithdraw", enrollment, signer)
        if not (may and self.is_signed_by(signer, digest, signature)):
            raise NotAuthorisedError("only the holder or their guardian can revoke or erase")

    def head_count(self, keeper: Address) -> int:
        return int(self.anchors.read("headCount", keeper))

    def heads(self, keeper: Address, start: int, limit: int) -> list[Head]:
        return [Head(*head) for head in self.anchors.read("headsOf", keeper, start, limit)]

    def enrollments_of(self, holder: Address, first_block: int) -> list[Hash]:
        pages = self.identities.events(
            ["Enrolled"], first_block, self.rpc.block("latest").number, second=holder
        )
        return [event.indexed[0] for _, events in pages for event in events]

    def live_enrollments(self, committees: set[int], first_block: int) -> Iterator[tuple[Hash, Address]]:
        """Each unerased, unexpired enrollment with these committees, and its holder."""
        head = self.rpc.block("latest")
        for _, events in self.identities.events(["Enrolled"], first_block, head.number):
            for _, (enrollment, holder, committee), _ in events:
                if int(committee, 16) in committees:
                    record = self.enrollment(enrollment)
                    if not record.erased and record.expiry > head.time:
                        yield enrollment, address_in(holder)
