"""Taking a fragment into custody, and opening it for a check.

A fragment's row goes from `pending` to `anchored`, to `erased` (a tombstone), to `destroyed`. `due` is the
final chain time after which the sweep must look at it: its deadline while pending, and then its expiry.

The row has a copy of the ciphertext. Kubo does not flush a block before it answers, so a power cut can lose
one, and it could not give a gallery's million in time.
"""

from pydantic import ValidationError

from voxseal_errors import NotAuthorisedError, UnavailableError
from voxseal_node.context import NodeContext
from voxseal_node.keeper.vault import Vault
from voxseal_node.protocol import enrollment as protocol
from voxseal_node.protocol.cids import cid_of, digest_of
from voxseal_node.protocol.enrollment import Deposit, Deposited, Filing, Fragment, Manifest, Stored
from voxseal_node.protocol.sealing import KeeperKeys
from voxseal_node.protocol.wire import as_input_error
from voxseal_node.storage import quota
from voxseal_node.storage.blocks import BlockStore
from voxseal_node.storage.database import DuplicateError, Row
from voxseal_node.transport.endpoints import Done

MAX_DEAL_SECONDS = 2 * 3600
LOST = "this keeper does not have the enrollment's fragment; renew the enrollment"


class Custody:
    def __init__(
        self, context: NodeContext, keys: KeeperKeys, vault: Vault, blocks: BlockStore, limit: int
    ) -> None:
        self._context = context
        self._keys = keys
        self._vault = vault
        self._blocks = blocks
        self._deposits_per_hour = limit

    def deposit(self, request: Deposit, client: str) -> Deposited:
        """Take a sealed share, encrypt it under a fresh key, pin it, and sign for its CID."""
        context, deal, now = self._context, request.deal, self._context.clock()
        committee = context.network.committee(deal.committee)
        member = committee.members[committee.index_of(context.address)]
        if deal.model != context.network.model.id:
            raise NotAuthorisedError("this network enrolls with another model; get the current network file")
        context.ledger.require_licensed(context.network.model, deal.dealer)
        if not now <= deal.deadline <= now + MAX_DEAL_SECONDS:
            raise NotAuthorisedError(f"a deal's deadline must be within {MAX_DEAL_SECONDS} s from now")
        key, ciphertext = protocol.make_fragment(request, self._keys, context.domain)
        stored = Stored(deal=deal.digest(context.domain), cid=cid_of(ciphertext))
        # The row comes first, so that after a crash the sweep knows of any key or pin left behind.
        try:
            with context.database.transaction() as connection:
                quota.spend(connection, "enrollments", client, self._deposits_per_hour, now)
                connection.run(
                    "INSERT INTO fragments (enrollment, deal, model, committee, cid, state, due, ciphertext)"
                    " VALUES (:enrollment, :deal, :model, :committee, :cid, 'pending', :due, :ciphertext)",
                    enrollment=deal.enrollment,
                    deal=stored.deal,
                    model=deal.model,
                    committee=deal.committee,
                    cid=stored.cid,
                    due=deal.deadline,
                    ciphertext=ciphertext,
                )
        except DuplicateError:
            raise NotAuthorisedError("this enrollment id is taken; deal again with a new nonce") from None
        self._vault.put(deal.enrollment, key)
        self._blocks.pin(ciphertext)
        signature = context.key.sign(stored.digest(context.domain))
        fragment = Fragment(
            keeper=member.address, keys_hash=member.keys_hash, cid=stored.cid, signature=signature
        )
        return Deposited(fragment=fragment, ciphertext=ciphertext)

    def file_manifest(self, filing: Filing) -> Done:
        """Check and pin the manifest that the holder is about to anchor, and the next keeper's fragment."""
        context, enroll = self._context, filing.enroll.message
        try:
            manifest = Manifest.model_validate_json(filing.manifest)
        except ValidationError as error:
            raise as_input_error(error, "the manifest") from None
        signed = enroll.model_dump(include={"holder", "nonce", "model", "committee", "deadline"})
        deal = manifest.deal.model_copy(update=signed)
        committee = context.network.committee(deal.committee)
        protocol.check_manifest(manifest, deal, committee, context.domain)
        if enroll.manifest != digest_of(filing.manifest) or not context.ledger.is_signed_by(
            enroll.holder, enroll.digest(context.domain), filing.enroll.signature
        ):
            raise NotAuthorisedError("the holder did not sign this manifest")
        neighbour = manifest.fragments[(committee.index_of(context.address) + 1) % len(committee.members)]
        protocol.check_ciphertext(filing.neighbour, neighbour)
        with context.database.connection() as connection:
            filed = connection.run(
                "UPDATE fragments SET manifest = :manifest, neighbour = :neighbour, witness = :witness"
                " WHERE enrollment = :enrollment AND deal = :deal AND state = 'pending'"
                " AND coalesce(manifest, :manifest) = :manifest",
                witness=None if deal.dealer == deal.holder else deal.dealer,
                manifest=enroll.manifest,
                neighbour=neighbour.cid,
                enrollment=deal.enrollment,
                deal=deal.digest(context.domain),
            )
        if not filed:
            raise NotAuthorisedError("this keeper is not waiting for that manifest; enroll again")
        self._blocks.pin(filing.manifest)
        self._blocks.pin(filing.neighbour)
        return Done()

    def open_share(self, fragment: Row) -> bytes:
        key = self._vault.get(fragment.enrollment)
        if key is None:
            raise UnavailableError(LOST)
        try:
            ciphertext = self._blocks.get(fragment.cid)
        except UnavailableError:
            self._blocks.pin(ciphertext := fragment.ciphertext)
        # Only this ciphertext authenticates under this key, so that also checks it against its CID.
        return protocol.open_fragment(ciphertext, key, fragment.deal)
