"""Granting, revoking and listing a name's consents."""

from voxseal._internal.keystore import Keyring, Record
from voxseal_errors import InputError, NotAuthorisedError
from voxseal_node.holder.client import Client
from voxseal_node.holder.terms import ConsentView, TermOptions, Terms, seconds_in
from voxseal_node.protocol.signin import MinedTransaction, RequestFor
from voxseal_node.protocol.wire import Address


def grant(
    record: Record,
    verifier: Address,
    changes: TermOptions,
    days: float | None,
    voice: RequestFor | None,
    client: Client,
    keys: Keyring,
) -> MinedTransaction:
    """Terms that `changes` leaves out stay as they are, and so does the expiry unless `days` is given."""
    current, now = client.ledger.consent(record.enrollment, verifier), client.now()
    terms, expiry = Terms.of(current).changed(**changes), client.ledger.enrollment(record.enrollment).expiry
    if terms.identify and not (record.witnessed and verifier == record.services[0]):
        raise InputError(
            "a service can search only for a voice whose enrollment it witnessed",
            hint="run `voxseal renew --witnessed` first, or enroll with that service and --identify",
        )
    if days is not None:
        expiry = min(expiry, now + seconds_in(days))
    elif current.expiry > now:
        expiry = current.expiry
    account = keys.account(record)
    if verifier not in record.services:
        keys.save(record := record.model_copy(update={"services": [*record.services, verifier]}))
    mined = client.grant(account, record.enrollment, verifier, terms, expiry, voice)
    if verifier in record.revoked:
        keys.save(record.model_copy(update={"revoked": [v for v in record.revoked if v != verifier]}))
    return mined


def revoke(
    records: list[Record], verifiers: list[Address], client: Client, keys: Keyring
) -> MinedTransaction | None:
    """On every enrollment that is still live: an interrupted renewal leaves two. Returns the last transaction."""
    mined, granted = None, False
    for record in records:
        erased = client.ledger.enrollment(record.enrollment).erased
        consented = [v for v in verifiers if client.ledger.consent(record.enrollment, v).nonce]
        granted |= bool(consented)
        if consented and not erased:
            account = keys.account(record)
            keys.save(record.model_copy(update={"revoked": sorted({*record.revoked, *consented})}))
            for verifier in consented:
                mined = client.revoke(account, record.enrollment, verifier) or mined
    if not granted:
        raise NotAuthorisedError(
            "no such consent was ever granted", hint="`voxseal consent list` shows those that were"
        )
    return mined


def read_all(record: Record, client: Client) -> list[ConsentView]:
    """The consents on chain, for every service in the network."""
    erased, now = client.ledger.enrollment(record.enrollment).erased, client.now()
    found = [
        (card, client.ledger.consent(record.enrollment, card.address)) for card in client.network.verifiers
    ]
    return [ConsentView.of(card, consent, erased=erased, now=now) for card, consent in found if consent.nonce]
