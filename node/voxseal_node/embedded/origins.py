"""Keeping web pages from elsewhere away from the embedded network, which pays for everything with no limit."""

from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from voxseal_errors import NotAuthorisedError
from voxseal_node.transport.addresses import is_loopback
from voxseal_node.transport.limits import problem_response

_PROTOCOL = ("/chain/", "/keepers/", "/v1/")
"""The rest is the web app, which other sites may send a person to."""
_REFUSAL = "the embedded network answers only pages served from this machine; serve yours on localhost"


def local_pages_only(app: ASGIApp) -> ASGIApp:
    """Browsers name the page's origin on every POST and every cross-origin read. Other clients name none."""

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        origin = scope.get("path", "").startswith(_PROTOCOL) and Headers(scope=scope).get("origin")
        if origin and not _is_local(origin):
            await problem_response(NotAuthorisedError(_REFUSAL))(scope, receive, send)
        else:
            await app(scope, receive, send)

    return guard


def _is_local(origin: str) -> bool:
    try:
        return is_loopback(urlsplit(origin).hostname or "")
    except ValueError:
        return False
