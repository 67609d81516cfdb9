"""The applications that may ask for a sign-in. Only the service's operator registers them."""

import hmac
import secrets
from hashlib import sha256
from typing import Annotated, Literal
from urllib.parse import urlsplit

from authlib.oauth2.rfc6749 import ClientMixin
from pydantic import AfterValidator, Field

from voxseal_errors import InputError
from voxseal_node.apps.store import Store
from voxseal_node.network import Label
from voxseal_node.protocol.wire import Message, parse
from voxseal_node.transport.addresses import is_loopback


def _require_safe_redirect(uri: str) -> str:
    parts = urlsplit(uri)
    secure = parts.scheme == "https" or (parts.scheme == "http" and is_loopback(parts.hostname or ""))
    if not (secure and parts.hostname) or "@" in parts.netloc or {"#", "*"} & set(uri):
        raise ValueError(
            "expected an https address (or http on loopback), with no user, fragment or wildcard"
        )
    return uri


RedirectUri = Annotated[
    str, Field(max_length=1000, pattern="^[!-~]+$"), AfterValidator(_require_safe_redirect)
]


class Client(Message, ClientMixin):
    version: Literal[1] = 1
    id: str
    name: Label
    redirect_uris: tuple[RedirectUri, ...] = Field(min_length=1)
    sector: str
    """Clients see the same subjects only if they share this."""
    secret_hash: str | None = Field(repr=False)

    def get_client_id(self) -> str:
        return self.id

    def get_default_redirect_uri(self) -> None:
        return None

    def get_allowed_scope(self, scope: str | None) -> str | None:
        """Other scopes are ignored, as OpenID Connect asks: there is no name or address to give."""
        return "openid" if "openid" in (scope or "").split() else None

    def check_redirect_uri(self, redirect_uri: str) -> bool:
        return redirect_uri in self.redirect_uris

    def check_client_secret(self, client_secret: str) -> bool:
        return hmac.compare_digest(_hash(client_secret), self.secret_hash or "")

    def check_endpoint_auth_method(self, method: str, endpoint: str) -> bool:
        return (method == "none") == (self.secret_hash is None)

    def check_response_type(self, response_type: str) -> bool:
        return response_type == "code"

    def check_grant_type(self, grant_type: str) -> bool:
        return grant_type == "authorization_code"


def register(
    store: Store, name: str, redirect_uris: tuple[str, ...], *, public: bool = False, like: str | None = None
) -> tuple[Client, str | None]:
    """The client and its secret, which is not kept. It sees the same subjects as the client `like`, if named."""
    id_, secret = secrets.token_hex(12), None if public else secrets.token_hex(32)
    fields = {
        "id": id_,
        "name": name,
        "redirect_uris": redirect_uris,
        "secret_hash": secret and _hash(secret),
    }
    client: Client = parse(
        Client, fields | {"sector": require(store, like).sector if like else id_}, "the client"
    )
    with store.database.connection() as connection:
        connection.run(
            "INSERT INTO openid_clients VALUES (:id, :json)", id=id_, json=client.model_dump_json()
        )
    return client, secret


def find(store: Store, id_: str) -> Client | None:
    if not id_.isalnum():  # PostgreSQL cannot even compare text that holds a NUL.
        return None
    with store.database.connection() as connection:
        row = connection.row("SELECT client FROM openid_clients WHERE id = :id", id=id_)
    return Client.model_validate_json(row.client) if row else None


def require(store: Store, id_: str) -> Client:
    if client := find(store, id_):
        return client
    raise InputError("no client has this id", hint="`voxseal openid list` shows them")


def find_all(store: Store) -> list[Client]:
    with store.database.connection() as connection:
        rows = connection.rows("SELECT client FROM openid_clients ORDER BY id")
    return [Client.model_validate_json(row.client) for row in rows]


def remove(store: Store, id_: str) -> None:
    require(store, id_)
    with store.database.transaction() as connection:
        connection.run("DELETE FROM openid_clients WHERE id = :id", id=id_)
        connection.run("DELETE FROM authorizations WHERE client = :id", id=id_)


def _hash(secret: str) -> str:
    """A secret is 256 random bits, so it needs no salt or stretching."""
    return sha256(secret.encode()).hexdigest()
