"""From an accepted verification to the right to one credential, by OpenID4VCI's pre-authorised code flow.

Each verification has one row, which goes from `offered` to `claimed` to `issued`. Every step is a single
conditional statement, so it happens once across all replicas. Only keyed hashes of the secrets are stored.
"""

import json
import secrets
from typing import NamedTuple
from urllib.parse import quote

import segno

from voxseal_errors import NotAuthorisedError
from voxseal_node.apps.credentials.messages import NEEDS_KEY, IssuanceError, Offer
from voxseal_node.apps.credentials.metadata import CONFIGURATION, GRANT_TYPE
from voxseal_node.apps.store import Store
from voxseal_node.protocol.wire import Hash

OFFER_SECONDS = 300
TOKEN_SECONDS = 300
CREDENTIAL_SECONDS = 3600
"""From the verification, however late the credential is collected."""
TRIES = 3
_DIGITS = 6


class AcceptedVerification(NamedTuple):
    """A verification that this verifier ran itself."""

    enrollment: Hash
    factors: tuple[str, ...]
    time: int


class Offers:
    def __init__(self, store: Store, issuer: str) -> None:
        self._store = store
        self._issuer = issuer

    def make(self, verification: str, accepted: AcceptedVerification) -> Offer:
        """Asking again for the same `verification` replaces its offer, unless the credential is issued."""
        if "key" not in accepted.factors:
            raise NotAuthorisedError(NEEDS_KEY)
        store, code = self._store, secrets.token_urlsafe(24)
        digits, expiry = f"{secrets.randbelow(10**_DIGITS):0{_DIGITS}}", store.clock() + OFFER_SECONDS
        with store.database.connection() as connection:
            made = connection.run(
                "INSERT INTO credential_offers VALUES"
                " (:verification, :enrollment, :factors, :time, 'offered', :secret, :digits, 0, :expiry)"
                " ON CONFLICT (verification) DO UPDATE"
                " SET stage = 'offered', secret = :secret, transaction_code = :digits, tries = 0, expiry = :expiry"
                " WHERE credential_offers.stage <> 'issued'",
                verification=store.digest("verification", verification),
                enrollment=accepted.enrollment,
                factors=" ".join(accepted.factors),
                time=accepted.time,
                secret=store.digest("offer", code),
                digits=store.digest("transaction code", code, digits),
                expiry=expiry,
            )
        if not made:
            raise NotAuthorisedError("this voice check has had its credential; verify again to get another")
        uri = self._uri(code)
        image = segno.make_qr(uri).svg_data_uri(scale=4, light="white")
        return Offer(uri=uri, qr_code=image, transaction_code=digits, expiry=expiry)

    def claim(self, code: str, transaction_code: str) -> str:
        """Returns an access token. A try is counted before it is checked, so guesses cannot race the limit."""
        store, token, now = self._store, secrets.token_urlsafe(32), self._store.clock()
        offer = store.digest("offer", code)
        with store.database.connection() as connection:
            if not connection.run(
                "UPDATE credential_offers SET tries = tries + 1"
                " WHERE secret = :offer AND tries < :tries AND expiry >= :now",
                offer=offer,
                tries=TRIES,
                now=now,
            ):
                raise IssuanceError(
                    "invalid_grant", "this offer is used, expired or blocked; ask for another"
                )
            if not connection.run(
                "UPDATE credential_offers SET stage = 'claimed', secret = :token, expiry = :expiry"
                " WHERE secret = :offer AND transaction_code = :digits",
                offer=offer,
                digits=store.digest("transaction code", code, transaction_code),
                token=store.digest("offer's token", token),
                expiry=now + TOKEN_SECONDS,
            ):
                raise IssuanceError("invalid_grant", "the transaction code is wrong; check it")
        return token

    def claimed_by(self, token: str) -> AcceptedVerification:
        return self._advance(token, "claimed")

    def spend(self, token: str) -> None:
        self._advance(token, "issued")

    def delete_expired(self, final_time: int) -> None:
        with self._store.database.connection() as connection:
            oldest = final_time - CREDENTIAL_SECONDS
            connection.run("DELETE FROM credential_offers WHERE time < :oldest", oldest=oldest)

    def _advance(self, token: str, stage: str) -> AcceptedVerification:
        with self._store.database.connection() as connection:
            row = connection.row(
                "UPDATE credential_offers SET stage = :stage WHERE secret = :token AND stage = 'claimed'"
                " AND expiry >= :now RETURNING enrollment, factors, time",
                stage=stage,
                token=self._store.digest("offer's token", token),
                now=self._store.clock(),
            )
        if row is None:
            raise IssuanceError("invalid_token", "this access token is used or expired; ask for a new offer")
        return AcceptedVerification(row.enrollment, tuple(row.factors.split()), row.time)

    def _uri(self, code: str) -> str:
        prompt = {
            "input_mode": "numeric",
            "length": _DIGITS,
            "description": "The code shown after the QR code",
        }
        offer = {
            "credential_issuer": self._issuer,
            "credential_configuration_ids": [CONFIGURATION],
            "grants": {GRANT_TYPE: {"pre-authorized_code": code, "tx_code": prompt}},
        }
        text = json.dumps(offer, separators=(",", ":"))
        return f"openid-credential-offer://?credential_offer={quote(text, safe='')}"
