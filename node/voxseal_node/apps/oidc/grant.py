"""The authorization code grant: Authlib's logic, on our tables."""

from typing import Any, ClassVar, Literal

from authlib.oauth2 import rfc6749, rfc7636
from authlib.oidc import core

from voxseal_node.apps.oidc import accounts, clients
from voxseal_node.apps.oidc.clients import Client
from voxseal_node.apps.oidc.sessions import Session
from voxseal_node.apps.store import Store
from voxseal_node.clock import CLOCK_SLACK
from voxseal_node.protocol.wire import Message

CODE_SECONDS = 60
TOKEN_SECONDS = 600
AUTHENTICATION_METHODS = ["client_secret_basic", "client_secret_post", "none"]

Request = rfc6749.OAuth2Request[Client, Session]


class Authorization(Message, core.AuthorizationCodeMixin):
    """What is stored for an authorization code, and then for its access token."""

    version: Literal[1] = 1
    session: Session
    redirect_uri: str
    nonce: str | None
    code_challenge: str
    code_challenge_method: Literal["S256"] = "S256"

    def get_redirect_uri(self) -> str:
        return self.redirect_uri

    def get_scope(self) -> str:
        return "openid"

    def get_nonce(self) -> str | None:
        return self.nonce

    def get_auth_time(self) -> int:
        return self.session.time

    def get_acr(self) -> str:
        return self.session.acr

    def get_amr(self) -> list[str]:
        return self.session.amr


class CodeGrant(rfc6749.AuthorizationCodeGrant[Client, Session, Authorization]):
    TOKEN_ENDPOINT_AUTH_METHODS = AUTHENTICATION_METHODS
    server: Any

    @property
    def _store(self) -> Store:
        store: Store = self.server.store
        return store

    def save_authorization_code(self, code: str, request: Request) -> None:
        requested = {
            name: request.payload.data.get(name) for name in ("redirect_uri", "nonce", "code_challenge")
        }
        with self._store.database.connection() as connection:
            connection.run(
                "INSERT INTO authorizations VALUES (:code, NULL, :client, :account, :details, :expiry)",
                **self._row_key(code, request.client),
                account=request.user.account,
                details=Authorization.model_validate(requested | {"session": request.user}).model_dump_json(),
                expiry=self._store.clock() + CODE_SECONDS,
            )

    def query_authorization_code(self, code: str, client: Client) -> Authorization | None:
        with self._store.database.connection() as connection:
            row = connection.row(
                "SELECT details FROM authorizations"
                " WHERE code = :code AND client = :client AND token IS NULL AND expiry BETWEEN :now AND :latest",
                **self._row_key(code, client),
                **_unexpired(self._store, CODE_SECONDS),
            )
        return Authorization.model_validate_json(row.details) if row else None

    def authenticate_user(self, authorization_code: Authorization) -> Session:
        return authorization_code.session

    def save_token(self, token: dict[str, Any]) -> None:
        """One statement spends the code and stores the token, so that only one of two replicas succeeds."""
        code, client = self.request.form["code"], self.request.client
        with self._store.database.connection() as connection:
            spent = connection.run(
                "UPDATE authorizations SET token = :token, expiry = :expiry"
                " WHERE code = :code AND client = :client AND token IS NULL",
                **self._row_key(code, client),
                token=self._store.digest("token", token["access_token"]),
                expiry=self._store.clock() + TOKEN_SECONDS,
            )
        if not spent:
            self.revoke_authorization_code_tokens(code, client)
            raise rfc6749.InvalidGrantError("The code was already used.")

    def delete_authorization_code(self, authorization_code: Authorization) -> None:
        """`save_token` has spent it. Its row stays, so that a second use can revoke the token."""

    def revoke_authorization_code_tokens(self, code: str, client: Client) -> None:
        with self._store.database.connection() as connection:
            sql = "DELETE FROM authorizations WHERE code = :code AND client = :client"
            connection.run(sql, **self._row_key(code, client))

    def _row_key(self, code: str, client: Client) -> dict[str, str]:
        return {"code": self._store.digest("authorization", code), "client": client.id}


def find_by_token(store: Store, token: str) -> tuple[Client, Session] | None:
    """The client that holds this access token, and the sign-in that it was issued for."""
    with store.database.connection() as connection:
        sql = "SELECT client, details FROM authorizations WHERE token = :token AND expiry BETWEEN :now AND :latest"
        row = connection.row(sql, token=store.digest("token", token), **_unexpired(store, TOKEN_SECONDS))
    if not (row and (client := clients.find(store, row.client))):
        return None
    return client, Authorization.model_validate_json(row.details).session


def _unexpired(store: Store, lifetime: int) -> dict[str, int]:
    """The bounds on a live expiry. A later one was set by a fast clock, and would outlast its lifetime."""
    now = store.clock()
    return {"now": now, "latest": now + lifetime + CLOCK_SLACK}


class RequiredPkce(rfc7636.CodeChallenge):
    SUPPORTED_CODE_CHALLENGE_METHOD: ClassVar[list[str]] = ["S256"]  # type: ignore[misc]

    def is_code_challenge_required(self, request: rfc6749.OAuth2Request[Any, Any]) -> bool:
        return True


class IdTokens(core.OpenIDCode[Client, Session, Authorization]):
    def __init__(self, store: Store, issuer: str) -> None:
        super().__init__()
        self._store = store
        self._issuer = issuer

    def validate_openid_authorization_request(
        self, grant: rfc6749.AuthorizationCodeGrant[Client, Session, Any], redirect_uri: str
    ) -> None:
        try:
            super().validate_openid_authorization_request(grant, redirect_uri)
        except TypeError:  # What joserfc raises for a token whose header is JSON of the wrong shape.
            raise rfc6749.InvalidRequestError("Invalid 'id_token_hint' parameter.") from None

    def exists_nonce(self, nonce: str, request: Request) -> bool:
        """The client checks its own nonce. Here, PKCE is what ties a code to one request."""
        return False

    def get_client_claims(self, client: Client) -> dict[str, Any]:
        now = self._store.clock()
        return {"iss": self._issuer, "iat": now, "exp": now + TOKEN_SECONDS}

    def generate_user_info(self, user: Session, scope: str, claims: dict[str, Any] | None) -> core.UserInfo:
        return core.UserInfo(sub=user.account, **user.claims)

    def get_client_sub(self, client: Client, sub: str) -> str:
        with self._store.database.connection() as connection:
            return accounts.subject(connection, sub, client.sector)
