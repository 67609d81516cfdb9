"""Renewing an enrollment: what the new one takes over from the old, which `enrollment.enroll` then erases."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from voxseal._internal.enrollment import EnrollmentPlan, PlannedConsent
from voxseal._internal.keystore import Keyring, Record
from voxseal_biometrics.audio import Audio
from voxseal_errors import InputError, NotAuthorisedError
from voxseal_node.apps.oidc.messages import (
    FIND_ACCOUNT,
    RENEW_ACCOUNT,
    AccountQuery,
    FindAccount,
    Renewal,
    renewing,
)
from voxseal_node.holder.client import ATTEMPT_SECONDS, Client
from voxseal_node.holder.signers import Account
from voxseal_node.holder.terms import Terms
from voxseal_node.protocol.consent import REFUSALS, Factors, Status
from voxseal_node.protocol.signin import Challenge, RequestFor, VerificationRequest
from voxseal_node.protocol.wire import Address, Hash

Prompt = Callable[[Address], tuple[Audio, Challenge | str | None]]
"""Records speech for a service's verifier, and returns it with the challenge that it answers."""

PrepareAttempt = Callable[[Address, Audio, Challenge | str | None], RequestFor]
"""Prepares a verification of the old enrollment at a service's verifier."""


def plan_renewal(old: Record, client: Client, lifetime_seconds: int, witnessed: bool) -> EnrollmentPlan:
    """Keeps the key, the guardian, and each consent that is neither revoked nor past a date of its own."""
    ledger, now = client.ledger, client.now()
    on_chain = ledger.enrollment(old.enrollment)
    if on_chain.erased:
        raise NotAuthorisedError(REFUSALS[Status.ERASED])
    consents = {}
    for verifier in filter(ledger.is_active, old.services):
        consent = ledger.consent(old.enrollment, verifier)
        lifelong, terms = consent.expiry == on_chain.expiry, Terms.of(consent)
        if not ledger.allows(verifier, terms.waivers):
            terms = replace(terms, waivers=Factors.NONE)
        if not consent.revoked and verifier not in old.revoked and (lifelong or consent.expiry > now):
            consents[verifier] = PlannedConsent(terms, None if lifelong else consent.expiry)
    return EnrollmentPlan(
        name=old.name,
        key_label=old.key_label,
        services=old.services,
        consents=consents,
        witnessed=old.witnessed or witnessed,
        lifetime_seconds=lifetime_seconds,
        guardian=ledger.guardianship(old.enrollment).guardian,
    )


def prepare_account_transfer(
    enrollment: Hash,
    services: Iterable[Address],
    voice: Audio | Prompt | None,
    challenge: Challenge | str | None,
    client: Client,
    holder: Account,
    prepare_attempt: PrepareAttempt,
) -> Callable[[Hash], None] | None:
    """Returns the function that moves the enrollment's OpenID accounts to its successor.

    An account is tied to one enrollment, and moves only if the voice is verified against that enrollment. Erasing
    it first would leave the account to the service's recovery, so a missing recording is refused here, early.
    """
    if not client.is_live(enrollment):  # No voice can be verified against it, so erasing it loses nothing.
        return None

    def has_account(verifier: Address) -> bool:
        message = FindAccount(
            enrollment=enrollment, verifier=verifier, deadline=client.now() + ATTEMPT_SECONDS
        )
        query = AccountQuery(message=message, signature=holder.sign(message))
        return client.verifiers[verifier].call(FIND_ACCOUNT, query).found

    def from_recording(service: Address, speech: Audio | None) -> RequestFor:
        needs_phrase = Factors.PHRASE in client.ledger.access(enrollment, service).required
        if speech is None or (needs_phrase and challenge is None):
            raise InputError(
                f"this enrollment signs in to an account at {client.network.service(service).name}, which moves to"
                f" the new one only with a recording of the voice{' that answers a challenge' * needs_phrase}",
                hint=f"add --voice AUDIO{' and --challenge ID' * needs_phrase}, or --leave-account to ask the"
                " service for a recovery code afterwards",
            )
        return prepare_attempt(service, speech, challenge)

    def from_prompt(service: Address, prompt: Prompt, action: Hash) -> VerificationRequest:
        return prepare_attempt(service, *prompt(service))(action)

    attempts: dict[Address, RequestFor] = {
        service: partial(from_prompt, service, voice) if callable(voice) else from_recording(service, voice)
        for service in filter(has_account, services)
    }

    def transfer(successor: Hash) -> None:
        for service, attempt in attempts.items():
            renewal = Renewal(successor=successor, voice=attempt(renewing(successor)))
            client.verifiers[service].call(RENEW_ACCOUNT, renewal)

    return transfer


def with_unknown_renewals(history: list[Record], client: Client, keys: Keyring) -> list[Record]:
    """The history, with enrollments that its key made elsewhere.

    That happens when a backup from before a renewal is restored. A renewal erases what it replaces, so the chain
    is searched only if the latest known here is erased, and never for an outside account, which may hold
    enrollments for other names.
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
