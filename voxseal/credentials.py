"""Checking a voice to be offered a verifiable credential."""

from collections.abc import Callable

from biometrics.errors import NotAuthorisedError
from node.credentials.messages import ACTION, NEEDS_KEY, OFFER, OfferedVerdict
from node.holder.client import Client
from node.protocol.signin import VerificationRequest
from node.protocol.wire import Hash


def ask_for_offer(client: Client, attempt: Callable[[Hash], VerificationRequest]) -> OfferedVerdict:
    request = attempt(ACTION)
    if request.holder_signature is None:
        raise NotAuthorisedError(NEEDS_KEY)
    return client.verifiers[request.attempt.verifier].call(OFFER, request)
