"""Authlib's authorization server, adapted to Starlette, and its answers to authorization requests."""

import secrets
from collections.abc import Mapping
from typing import Any, NamedTuple

from authlib.oauth2 import rfc6749, rfc6750, rfc9207
from authlib.oidc.core import AuthorizationSessionMixin
from joserfc.jwk import Key, KeySet
from starlette.datastructures import Headers, QueryParams
from starlette.responses import JSONResponse, Response

from voxseal_errors import InputError
from voxseal_node.apps.oidc import clients, sessions
from voxseal_node.apps.oidc.clients import Client
from voxseal_node.apps.oidc.grant import (
    TOKEN_SECONDS,
    CodeGrant,
    IdTokens,
    Request,
    RequiredPkce,
    find_by_token,
)
from voxseal_node.apps.oidc.keys import SigningKeys
from voxseal_node.apps.oidc.sessions import ACR_VALUES, Session
from voxseal_node.apps.store import Store

MAX_REQUEST_LENGTH = 8192
TOO_LONG = f"an OpenID request may be at most {MAX_REQUEST_LENGTH:,} characters"


class AuthorizationRequest(NamedTuple):
    """A valid authorization request, as the sign-in page needs it."""

    client: Client
    acr_values: list[str]
    """The kinds of sign-in that the application accepts."""


class Provider(rfc6749.AuthorizationServer[Client, Session, Response]):
    # The operator registered every redirect URI, so an error may go to one without a sign-in first.
    defer_anonymous_errors = False

    def __init__(self, store: Store, keys: SigningKeys, issuer: str) -> None:
        super().__init__()
        self.store = store
        self.keys = keys
        self.issuer = issuer
        self._id_tokens = IdTokens(store, issuer)
        self.register_grant(CodeGrant, [RequiredPkce(), self._id_tokens])
        self.register_extension(_Issuer(issuer))
        tokens = rfc6750.BearerTokenGenerator(lambda **_: secrets.token_urlsafe(32), None, TOKEN_SECONDS)
        self.register_token_generator("default", tokens)

    def authorize(self, query: str, session: Session | None, cookie: str) -> Response | None:
        """The redirect that answers an authorization request, or None if the person must sign in first."""
        request = self._authorization_request(query)
        if session and session.acr not in _acr_values(request):
            session = None
        fresh = session is not None and sessions.consume_request(self.store, cookie, query)
        request.started = session.time if session and fresh else self.store.clock()
        try:
            grant = self.get_consent_grant(request, session=_BrowserSession(session, fresh))
        except rfc6749.OAuth2Error as error:
            if not error.redirect_uri:
                raise _input_error(error) from None
            return self.handle_error_response(request, error)
        return None if grant.interactions else self.create_authorization_response(request, session, grant)

    def parse_request(self, query: str) -> AuthorizationRequest:
        request = self._anonymous_grant(query).request
        return AuthorizationRequest(request.client, _acr_values(request))

    def decline(self, query: str) -> str:
        """Where to send someone who chose not to sign in."""
        grant = self._anonymous_grant(query)
        return self.create_authorization_response(grant.request, None, grant).headers["location"]

    def exchange(self, form: str, headers: Headers) -> Response:
        try:
            request = _Request("POST", self.issuer, form, headers)
        except InputError as error:
            return _invalid_request(str(error))
        # RFC 6749, section 3.2. Authlib looks for repeats only in authorization requests.
        if any(values[1:] for values in request.payload.datalist.values()):
            return _invalid_request("send each parameter once")
        return self.create_token_response(request)

    def userinfo(self, token: str) -> dict[str, Any] | None:
        if not (granted := find_by_token(self.store, token)):
            return None
        client, session = granted
        subject = self._id_tokens.get_client_sub(client, session.account)
        return {
            "sub": subject,
            "auth_time": session.time,
            "acr": session.acr,
            "amr": session.amr,
        } | session.claims

    def _authorization_request(self, query: str) -> "_Request":
        request = _Request("GET", self.issuer, query)
        # Core 3.1.2.6: not even an error may go back in a mode that the application did not ask for.
        if set(request.payload.datalist.get("response_mode", [])) - {"query"}:
            raise InputError("the application must leave response_mode out, or set it to query")
        return request

    def _anonymous_grant(self, query: str) -> rfc6749.AuthorizationEndpointMixin[Client, Session]:
        try:
            return self.get_consent_grant(
                self._authorization_request(query), session=_BrowserSession(None, False)
            )
        except rfc6749.OAuth2Error as error:
            raise _input_error(error) from None

    # What Authlib asks of an integration.

    def query_client(self, client_id: str) -> Client | None:
        return clients.find(self.store, client_id)

    def resolve_jwks(self) -> KeySet:
        return self.keys.published()

    def resolve_signing_key(self, alg: str) -> Key:
        return self.keys.active("RS256")

    def create_oauth2_request(self, request: Request) -> Request:
        return request

    def handle_response(
        self, status: int | None, body: dict[str, Any] | str | None, headers: list[tuple[str, str]]
    ) -> Response:
        return (JSONResponse if isinstance(body, dict) else Response)(body, status or 200, dict(headers))

    def send_signal(self, name: str, *args: Any, **kwargs: Any) -> None:
        """Authlib's signals have no subscriber here."""


class _Payload(rfc6749.requests.BasicOAuth2Payload):
    def __init__(self, encoded: str) -> None:
        # RFC 6749, section 3.1: a parameter without a value counts as left out.
        parameters = QueryParams(
            [(name, value) for name, value in QueryParams(encoded).multi_items() if value]
        )
        super().__init__(dict(parameters))
        self._datalist = {name: parameters.getlist(name) for name in parameters}


class _Request(Request):
    started: int | None = None
    """What `max_age` is counted back from. Authlib would otherwise read the system's clock."""

    def __init__(self, method: str, uri: str, encoded: str, headers: Headers | None = None) -> None:
        if len(encoded) > MAX_REQUEST_LENGTH:
            raise InputError(TOO_LONG)
        super().__init__(method, uri, headers=headers)
        self.payload = _Payload(encoded)

    @property
    def form(self) -> Mapping[str, str]:
        return self.payload.data

    @property  # type: ignore[misc]
    def request_time(self) -> int | None:  # type: ignore[override]
        return self.started


class _BrowserSession(AuthorizationSessionMixin):
    """Signing in on a page that names the application also answers `prompt=consent` and `select_account`."""

    def __init__(self, session: Session | None, fresh: bool) -> None:
        super().__init__()
        self._session = session
        self._fresh = fresh

    def get_user(self) -> Session | None:
        return self._session

    def get_interaction_time(self, request: Request, interaction: str) -> int | None:
        return self._session.time if self._session else None

    def is_interaction_done(self, request: Request, interaction: str) -> bool:
        return self._fresh


class _Issuer(rfc9207.IssuerParameter):
    def __init__(self, issuer: str) -> None:
        self._issuer = issuer

    def get_issuer(self) -> str:
        return self._issuer


def _acr_values(request: Request) -> list[str]:
    """Values of ours in `acr_values` are taken as a requirement. Others mean nothing here."""
    requested = request.payload.data.get("acr_values", "").split()
    return [value for value in ACR_VALUES if value in requested] or ACR_VALUES


def _invalid_request(description: str) -> Response:
    return JSONResponse({"error": "invalid_request", "error_description": description}, 400)


def _input_error(error: rfc6749.OAuth2Error) -> InputError:
    return InputError(f"the application's sign-in request is not valid ({error.description or error.error})")
