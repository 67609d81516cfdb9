"""Issuing a credential, only ever for a verification that this verifier ran itself."""

import json
import secrets
from collections.abc import Mapping
from hashlib import sha256

from eth_utils.address import to_checksum_address
from joserfc import jwt
from joserfc.jwk import Key
from joserfc.util import urlsafe_b64encode
from pydantic import BaseModel, Field, ValidationError

from voxseal_errors import NotAuthorisedError
from voxseal_node.apps.credentials import proofs
from voxseal_node.apps.credentials.messages import ACTION, NEEDS_KEY, IssuanceError, OfferedVerdict
from voxseal_node.apps.credentials.metadata import ALGORITHM, CONFIGURATION, CREDENTIAL_TYPE, FORMAT
from voxseal_node.apps.credentials.offers import CREDENTIAL_SECONDS, AcceptedVerification, Offers
from voxseal_node.apps.oidc.keys import SigningKeys
from voxseal_node.apps.store import Store
from voxseal_node.chain.access import AccessControl
from voxseal_node.network import Network, VerifierCard
from voxseal_node.protocol.consent import REFUSALS, Status
from voxseal_node.protocol.signin import VerificationRequest
from voxseal_node.verifier.enrollment import Witness
from voxseal_node.verifier.verification import VerificationService


class _Proofs(BaseModel):
    jwt: list[str] = Field(default=[], max_length=1)


class _CredentialRequest(BaseModel):
    """Parameters that it does not know are ignored, as OpenID4VCI requires."""

    credential_configuration_id: str
    proofs: _Proofs = _Proofs()
    credential_response_encryption: object = None


class Issuer:
    def __init__(
        self,
        card: VerifierCard,
        network: Network,
        store: Store,
        offers: Offers,
        keys: SigningKeys,
        access: AccessControl,
        verifications: VerificationService,
        witness: Witness,
    ) -> None:
        self.url = card.url
        self.store = store
        self.offers = offers
        self._verifier = card.address
        self._network = network
        self._keys = keys
        self._access = access
        self._verifications = verifications
        self._witness = witness

    def offer_credential(self, request: VerificationRequest) -> OfferedVerdict:
        """Check a voice and, if it is accepted, offer a credential that says so."""
        attempt = request.attempt
        if attempt.action != ACTION:
            raise NotAuthorisedError('this attempt was made for another action; sign "get a credential"')
        if request.holder_signature is None:
            raise NotAuthorisedError(NEEDS_KEY)
        verdict = self._verifications.verify(request)
        accepted = AcceptedVerification(attempt.enrollment, tuple(verdict.factors), self.store.clock())
        offer = self.offers.make(attempt.digest(self._network.domain), accepted) if verdict else None
        return OfferedVerdict(**dict(verdict), offer=offer)

    def issue(self, token: str, request: str) -> str:
        """The token is spent last, so that a wallet can correct a bad proof or outlast an outage."""
        accepted = self.offers.claimed_by(token)
        bound_key = proofs.verify_proof(self.store, _parse_proof(request), self.url)
        access = self._access.for_enrollment(accepted.enrollment, self._verifier)
        if access.status != Status.ALLOWED:
            raise IssuanceError("credential_request_denied", REFUSALS[Status(access.status)])
        always_disclosed = {
            "iss": self.url,
            "vct": CREDENTIAL_TYPE,
            "iat": self.store.clock(),
            "exp": accepted.time + CREDENTIAL_SECONDS,
            "cnf": {"jwk": bound_key},
            # A holder who could hide these could pass off a weak check as a strong one.
            "factors": accepted.factors,
            "verified_at": accepted.time,
        }
        selectively_disclosed = {
            "sub": f"did:pkh:eip155:{self._network.chain_id}:{to_checksum_address(access.holder)}",
            "enrollment": accepted.enrollment,
            "witnessed": self._witness.has_witnessed(access.manifest),
        }
        credential = _sd_jwt(always_disclosed, selectively_disclosed, self._keys.active(ALGORITHM))
        self.offers.spend(token)
        return credential


def _parse_proof(body: str) -> str:
    try:
        request = _CredentialRequest.model_validate_json(body)
    except ValidationError:
        raise IssuanceError(
            "invalid_credential_request", "send credential_configuration_id, and proofs with one jwt"
        ) from None
    if request.credential_configuration_id != CONFIGURATION:
        raise IssuanceError("unknown_credential_configuration", f"ask for {CONFIGURATION}")
    if request.credential_response_encryption is not None:
        raise IssuanceError("invalid_encryption_parameters", "responses are protected by TLS alone")
    return "".join(request.proofs.jwt)


def _sd_jwt(always: Mapping[str, object], selective: Mapping[str, object], key: Key) -> str:
    """RFC 9901, for top-level claims. The signature covers only a salted hash of each `selective` claim."""
    disclosures = [
        urlsafe_b64encode(json.dumps([secrets.token_urlsafe(16), name, value]).encode())
        for name, value in selective.items()
    ]
    # Sorted, so that the order says nothing about which claim is which.
    digests = sorted(urlsafe_b64encode(sha256(disclosure).digest()).decode() for disclosure in disclosures)
    header = {"alg": ALGORITHM, "typ": FORMAT, "kid": key.kid}
    signed = jwt.encode(header, {**always, "_sd": digests, "_sd_alg": "sha-256"}, key)
    return "~".join([signed, *(disclosure.decode() for disclosure in disclosures), ""])
