"""Keeping a holder's OpenID accounts through a renewal.

An account is tied to an enrollment, and only that enrollment's voice can name the next. A renewal that erased
it first would leave the account to the service's recovery.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from voxseal._internal.enrolling import Plan
from voxseal_biometrics.audio import Audio
from voxseal_errors import InputError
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
from voxseal_node.protocol.consent import Factors
from voxseal_node.protocol.signin import Challenge, RequestFor, VerificationRequest
from voxseal_node.protocol.wire import Address, Hash

Prompt = Callable[[Address], tuple[Audio, Challenge | str | None]]
"""Gets speech for this service's verifier, and returns it with the challenge that it answers."""


def keeping_accounts(
    plan: Plan,
    enrollment: Hash,
    voice: Audio | Prompt | None,
    challenge: Challenge | str | None,
    client: Client,
    key: Account,
    prepare: Callable[[Address, Audio, None, Challenge | str | None], RequestFor],
) -> Plan:
    """The plan, with the old voice's approval wherever it is needed. A missing recording is refused at once."""
    if not client.is_live(enrollment):  # No voice can be checked against it, so erasing it loses nothing.
        return plan

    def has_account(verifier: Address) -> bool:
        message = FindAccount(
            enrollment=enrollment, verifier=verifier, deadline=client.now() + ATTEMPT_SECONDS
        )
        query = AccountQuery(message=message, signature=key.sign(message))
        return client.verifiers[verifier].call(FIND_ACCOUNT, query).found

    def recorded_for(service: Address, speech: Audio | None) -> RequestFor:
        needs_phrase = Factors.PHRASE in client.ledger.access(enrollment, service).required
        if speech is None or (needs_phrase and challenge is None):
            raise InputError(
                f"this enrollment signs in to an account at {client.network.service(service).name}, which only"
                f" its voice can pass on: add --voice AUDIO{' and --challenge ID' * needs_phrase}, or"
                " --leave-account to ask the service for a recovery code afterwards"
            )
        return prepare(service, speech, None, challenge)

    def prompted_for(service: Address, prompt: Prompt, action: Hash) -> VerificationRequest:
        speech, answered = prompt(service)
        return prepare(service, speech, None, answered)(action)

    attempts: dict[Address, RequestFor] = {
        service: partial(prompted_for, service, voice) if callable(voice) else recorded_for(service, voice)
        for service in filter(has_account, plan.consents)
    }

    def approve(successor: Hash) -> None:
        for service, attempt in attempts.items():
            renewal = Renewal(successor=successor, voice=attempt(renewing(successor)))
            client.verifiers[service].call(RENEW_ACCOUNT, renewal)

    return replace(plan, approve=approve)
