"""Enrolling and renewing, in an order that leaves nothing behind if it is interrupted at any step."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING

from voxseal._internal.keyring import Keyring
from voxseal._internal.keystore import Record
from voxseal_biometrics import audio
from voxseal_errors import InputError, NotAuthorisedError
from voxseal_node.holder.client import Client
from voxseal_node.holder.enrolling import Consents, erase_if_anchored, establish, require_possible
from voxseal_node.holder.terms import Terms
from voxseal_node.protocol.cids import cid_for
from voxseal_node.protocol.consent import REFUSALS, Factors, Status
from voxseal_node.protocol.signin import MinedTransaction
from voxseal_node.protocol.wire import ZERO_ADDRESS, Address, Cid, Hash, Message

if TYPE_CHECKING:
    from voxseal_biometrics.model import Model


class Enrolled(Message):
    name: str
    enrollment: Hash
    holder: Address
    model: str
    manifest: Cid
    fragments: list[Cid]
    witnessed: bool
    expiry: datetime
    anchored: MinedTransaction
    consented: list[MinedTransaction]


@dataclass(frozen=True)
class Plan:
    name: str
    key_label: str | None
    services: list[Address]
    """The first relays, and deals if the enrollment is witnessed."""
    consents: Consents
    witnessed: bool
    seconds: int
    guardian: Address = ZERO_ADDRESS
    approve: Callable[[Hash], None] | None = None
    """Given the new enrollment, before any earlier one is erased. If it raises, the new one is erased instead."""


def renewal_of(old: Record, client: Client, seconds: int, witnessed: bool) -> Plan:
    """Carries over each consent that is neither revoked nor ended by a date of its own."""
    ledger, now = client.ledger, client.now()
    before = ledger.enrollment(old.enrollment)
    if before.erased:
        raise NotAuthorisedError(REFUSALS[Status.ERASED])
    consents = {}
    for verifier in filter(ledger.is_active, old.services):
        consent = ledger.consent(old.enrollment, verifier)
        lifelong, terms = consent.expiry == before.expiry, Terms.of(consent)
        if not ledger.allows(verifier, terms.waivers):
            terms = replace(terms, waivers=Factors.NONE)
        if not consent.revoked and verifier not in old.revoked and (lifelong or consent.expiry > now):
            consents[verifier] = terms, None if lifelong else consent.expiry
    guardian = ledger.guardianship(old.enrollment).guardian
    return Plan(
        old.name, old.key_label, old.services, consents, old.witnessed or witnessed, seconds, guardian
    )


def carry_out(
    plan: Plan, clips: Sequence[audio.Samples], client: Client, keys: Keyring, model: Callable[[], "Model"]
) -> Enrolled:
    network, relayer = client.network, plan.services[0]
    if network.model.licensed and not plan.witnessed:
        raise InputError(
            "this network's model is licensed, so only the service can make a template, and the audio would"
            " have to leave this device; to send it to the service, pass --witnessed"
        )
    require_possible(client, relayer, plan.consents)
    recordings = [(clip, audio.RATE) for clip in clips]
    template = None if plan.witnessed else model().template(recordings)
    account = keys.account_for(plan.key_label)

    deal = client.new_deal(account.address, relayer if plan.witnessed else account.address)
    if template is None:
        dealt = client.deal_by_witness(account, deal, [audio.to_bytes(recording) for recording in recordings])
    else:
        dealt = client.keepers.deal(template, deal)

    # Saved before anything is on chain, so that whatever gets there can always be erased.
    earlier = keys.records(plan.name)
    record = Record(
        name=plan.name,
        chain_id=network.chain_id,
        contract=network.contracts.identities,
        enrollment=deal.enrollment,
        holder=account.address,
        key_label=plan.key_label,
        services=plan.services,
        witnessed=plan.witnessed,
    )
    keys.save(record)
    expiry, anchored, consented = establish(
        client, account, deal, dealt, relayer, plan.consents, plan.seconds
    )
    if plan.guardian != ZERO_ADDRESS:
        client.appoint(account, deal.enrollment, plan.guardian, relayer)
    try:
        if plan.approve:
            plan.approve(deal.enrollment)
    except BaseException:
        erase_all([record], client, keys)
        raise
    keys.save(record.model_copy(update={"complete": True}))
    erase_all(earlier, client, keys)

    return Enrolled(
        name=plan.name,
        enrollment=deal.enrollment,
        holder=account.address,
        model=network.model.name,
        manifest=cid_for(client.ledger.enrollment(deal.enrollment).manifest),
        fragments=[fragment.cid for fragment in dealt.manifest.fragments],
        witnessed=plan.witnessed,
        expiry=datetime.fromtimestamp(expiry, UTC),
        anchored=anchored,
        consented=consented,
    )


def catch_up(history: list[Record], client: Client, keys: Keyring) -> list[Record]:
    """Add enrollments that this key made elsewhere, as when a backup from before a renewal was restored.

    A renewal erases what it replaces, so the chain is searched only if the latest known here is erased. An
    outside account may hold enrollments for other names, so it is not searched for.
    """
    last = next((record for record in reversed(history) if record.complete), None)
    if last is None or last.key_label is None or not client.ledger.enrollment(last.enrollment).erased:
        return history
    known = {record.enrollment for record in history}
    made = client.ledger.enrollments_of(last.holder, client.network.first_block)
    later = [last.model_copy(update={"enrollment": id_}) for id_ in made if id_ not in known]
    for record in later:
        keys.save(record)
    return history + later


def erase_all(records: Sequence[Record], client: Client, keys: Keyring) -> list[MinedTransaction]:
    erased = [
        erase_if_anchored(client, partial(keys.account, record), record.enrollment, record.services[0])
        for record in records
    ]
    return [mined for mined in erased if mined]
