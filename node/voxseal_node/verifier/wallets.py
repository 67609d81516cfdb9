"""What a wallet on another origin needs from a verifier: the network file, and CORS on the protocol."""

from fastapi import FastAPI
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from voxseal_node.apps.oidc.messages import FIND_ACCOUNT, RENEW_ACCOUNT
from voxseal_node.network import Network
from voxseal_node.transport import endpoints

_NETWORK = "/v1/network"
_PROTOCOL = (
    endpoints.CHALLENGE,
    endpoints.VERIFY,
    endpoints.WITNESS,
    endpoints.RELAY_ENROLL,
    endpoints.RELAY_GRANT,
    endpoints.RELAY_APPOINT,
    endpoints.RELAY_REVOKE,
    endpoints.RELAY_ERASE,
    FIND_ACCOUNT,
    RENEW_ACCOUNT,
)
_OPEN = {_NETWORK, *(endpoint.path for endpoint in _PROTOCOL)}
"""None of these reads a cookie or an API key. Every other route stays closed to other origins."""


def serve_wallets(app: FastAPI, network: Network) -> None:
    @app.get(_NETWORK)
    async def network_file() -> Network:
        """The network file that this verifier uses. Nothing in it is secret."""
        return network

    app.add_middleware(_open_protocol)


def any_origin(app: ASGIApp) -> ASGIApp:
    return CORSMiddleware(app, allow_origins=["*"], allow_methods=["GET", "POST"], max_age=86_400)


def _open_protocol(app: ASGIApp) -> ASGIApp:
    opened = any_origin(app)

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        await (opened if scope.get("path") in _OPEN else app)(scope, receive, send)

    return route
