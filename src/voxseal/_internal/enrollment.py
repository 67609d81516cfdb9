"""Enrolling a voice. `enroll` does it from start to finish, for a first enrollment and for a renewal.

Its steps are ordered so that an interruption at any point leaves nothing on chain that the wallet cannot erase.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, NamedTuple, cast

from voxseal._internal.keystore import Keyring, Record
from voxseal_biometrics.audio import RATE, Audio, load, to_bytes
from voxseal_errors import InputError
from voxseal_node.holder.client import Client
from voxseal_node.holder.terms import Terms
from voxseal_node.protocol.cids import cid_for
from voxseal_node.protocol.signin import MAX_CLIPS, MinedTransaction
from voxseal_node.protocol.wire import ZERO_ADDRESS, Address, Cid, Hash, Message

if TYPE_CHECKING:
    from voxseal_biometrics.model import Model


class PlannedConsent(NamedTuple):
    terms: Terms
    expiry: int | None = None
    """None lasts as long as the enrollment."""


@dataclass(frozen=True)
class EnrollmentPlan:
    name: str
    key_label: str | None
    """What the holder's key is derived from, or None for an outside signer."""
    services: list[Address]
    """The first relays the transactions, and makes the template if the enrollment is witnessed."""
    consents: Mapping[Address, PlannedConsent]
    witnessed: bool
    lifetime_seconds: int
    guardian: Address = ZERO_ADDRESS
    transfer_accounts: Callable[[Hash], None] | None = None
    """Moves the OpenID accounts of the enrollment being renewed to the new one, whose id it is given."""


class Enrolled(Message):
    """A finished enrollment, with the transactions that anchored it and granted its consents."""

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


def enroll(
    plan: EnrollmentPlan,
    audio: Audio | Sequence[Audio],
    channel: int | None,
    client: Client,
    keys: Keyring,
    load_model: Callable[[], "Model"],
) -> Enrolled:
    network, relayer = client.network, plan.services[0]
    recordings = [(load(clip, channel=channel), RATE) for clip in _as_clips(audio)]

    # 1. Refuse what would fail later, before any audio is sent or any gas is spent.
    if network.model.licensed and not plan.witnessed:
        raise InputError(
            "this network's model is licensed, so only the service can make a template, and the audio must leave"
            " this device in a witnessed enrollment",
            hint="to send it to the service, pass --witnessed",
        )
    client.ledger.require_licensed(network.model, relayer)
    for verifier, consent in plan.consents.items():
        client.require_grantable(verifier, consent.terms)

    # 2. Make the template, and deal its shares to the keepers: on this device, or else through the service.
    if plan.witnessed:
        account = keys.account_for(plan.key_label)
        deal = client.new_deal(account.address, relayer)
        dealt = client.deal_by_witness(account, deal, [to_bytes(recording) for recording in recordings])
    else:
        template = load_model().template(recordings)  # First, so that unusable speech asks for no passphrase.
        account = keys.account_for(plan.key_label)
        deal = client.new_deal(account.address, account.address)
        dealt = client.keepers.deal(template, deal)

    # 3. Record the enrollment before anything is on chain, so that whatever gets there can be erased.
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

    # 4. Anchor it on chain, then grant its consents and appoint its guardian.
    expiry = client.now() + plan.lifetime_seconds
    anchored = client.anchor(account, deal, dealt, expiry, relayer)
    consented = [
        client.grant(account, deal.enrollment, verifier, consent.terms, min(consent.expiry or expiry, expiry))
        for verifier, consent in plan.consents.items()
    ]
    if plan.guardian != ZERO_ADDRESS:
        client.appoint(account, deal.enrollment, plan.guardian, relayer)

    # 5. In a renewal, move the OpenID accounts. If that fails, the old enrollment stays and the new one goes.
    if plan.transfer_accounts:
        try:
            plan.transfer_accounts(deal.enrollment)
        except BaseException:
            erase_all([record], client, keys)
            raise

    # 6. Mark it complete, and erase the name's earlier enrollments, including any that were interrupted.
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


def erase_all(records: Sequence[Record], client: Client, keys: Keyring) -> list[MinedTransaction]:
    """Erase those that are on chain and not yet erased. No key is unlocked unless there is one."""
    transactions = [
        client.erase_if_anchored(partial(keys.account, record), record.enrollment, record.services[0])
        for record in records
    ]
    return [mined for mined in transactions if mined]


def _as_clips(audio: Audio | Sequence[Audio]) -> Sequence[Audio]:
    """One recording or several. A `(samples, rate)` pair is one."""
    single = isinstance(audio, str | bytes | os.PathLike) or (len(audio) == 2 and isinstance(audio[1], Real))
    clips = cast(Sequence[Audio], [audio] if single else audio)
    if not 1 <= len(clips) <= MAX_CLIPS:
        raise InputError(f"enroll with from 1 to {MAX_CLIPS} recordings")
    return clips
