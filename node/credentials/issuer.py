"""Issuing a credential, from top to bottom. It is never made on anyone's word that a check took place."""

from eth_utils.address import to_checksum_address
from pydantic import BaseModel, Field, ValidationError

from biometrics.errors import NotAuthorisedError
from node.credentials import disclosures, proofs
from node.credentials.errors import IssuanceError
from node.credentials.messages import ACTION, NEEDS_KEY, OfferedVerdict
from node.credentials.metadata import ALGORITHM, CONFIGURATION, CREDENTIAL_TYPE
from node.credentials.offers import CREDENTIAL_SECONDS, Accepted, Offers
from node.credentials.witnessed import was_witnessed
from node.protocol.consent import REFUSALS, Status
from node.protocol.signin import VerificationRequest
from node.station import Station
from node.verifier.listening import Listener
from node.web.app import WebApp


class _Proofs(BaseModel):
    jwt: list[str] = Field(default=[], max_length=1)


class _CredentialRequest(BaseModel):
    """Parameters that it does not know are ignored, as OpenID4VCI requires."""

    credential_configuration_id: str
    proofs: _Proofs = _Proofs()
    credential_response_encryption: object = None


class Issuer:
    def __init__(self, station: Station, listener: Listener, web: WebApp) -> None:
        station.database.migrate("credentials@head")
        self.offers = Offers(web.store, web.issuer)
        self._station = station
        self._listener = listener
        self._web = web

    def offer_credential(self, request: VerificationRequest) -> OfferedVerdict:
        """Check a voice and, if it is accepted, offer a credential that says so."""
        attempt = request.attempt
        if attempt.action != ACTION:
            raise NotAuthorisedError('this attempt was made for another action; sign "get a credential"')
        if request.holder_signature is None:
            raise NotAuthorisedError(NEEDS_KEY)
        verdict = self._listener.verify(request)
        accepted = Accepted(attempt.enrollment, tuple(verdict.factors), self._station.clock())
        offer = self.offers.make(attempt.digest(self._station.domain), accepted) if verdict else None
        return OfferedVerdict(**dict(verdict), offer=offer)

    def issue(self, token: str, request: str) -> str:
        """The token is spent last, so that a wallet can correct a bad proof or outlast an outage."""
        station, web = self._station, self._web
        accepted = self.offers.claimed_by(token)
        bound_key = proofs.proven_key(web.store, _proof_in(request), web.issuer)
        access = station.access(accepted.enrollment, station.address)
        if access.status != Status.ALLOWED:
            raise IssuanceError("credential_request_denied", REFUSALS[Status(access.status)])
        shown = {
            "iss": web.issuer,
            "vct": CREDENTIAL_TYPE,
            "iat": station.clock(),
            "exp": accepted.time + CREDENTIAL_SECONDS,
            "cnf": {"jwk": bound_key},
            # A holder who could hide these could pass off a weak check as a strong one.
            "factors": accepted.factors,
            "verified_at": accepted.time,
        }
        optional = {
            "sub": f"did:pkh:eip155:{station.network.chain_id}:{to_checksum_address(access.holder)}",
            "enrollment": accepted.enrollment,
            "witnessed": was_witnessed(station.database, access.manifest),
        }
        credential = disclosures.issue(shown, optional, web.keys.active(ALGORITHM))
        self.offers.spend(token)
        return credential


def _proof_in(body: str) -> str:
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
