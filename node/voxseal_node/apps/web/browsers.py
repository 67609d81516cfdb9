"""Telling browsers apart: their cookies, their CSRF tokens and their allowances."""

import hmac
import secrets
from typing import NamedTuple

from fastapi import Request, Response

from voxseal_errors import NotAuthorisedError
from voxseal_node.apps.oidc.store import Store
from voxseal_node.storage import quota

_LONGEST_COOKIE_SECONDS = 400 * 86_400


class Browser(NamedTuple):
    id: str
    session: str
    caller: str
    """Whose allowance its requests count against."""


class Browsers:
    def __init__(self, store: Store, issuer: str, requests_per_hour: int) -> None:
        self._store = store
        self._per_hour = requests_per_hour
        self._secure = issuer.startswith("https:")
        # The prefix stops a sibling domain from planting a cookie, and browsers allow it only over TLS.
        self._prefix = "__Host-voxseal-" if self._secure else "voxseal-"

    def visiting(self, request: Request, response: Response) -> Browser:
        """For a request that may come from a link on any site, and so must not act on the person's behalf."""
        names = ("browser", "session", "known")
        id_, session, known = (request.cookies.get(self._prefix + name, "") for name in names)
        if not id_:
            self._set(response, "browser", id_ := secrets.token_urlsafe(32))
        # One that has signed in before has its account's allowance, which a stranger at its address cannot use up.
        account = known.partition(".")[0]
        caller = account if _same(known, self._known(account)) else address_of(request)
        charge(self._store, "requests", caller, self._per_hour)
        return Browser(id_, session, caller)

    def acting(self, request: Request, response: Response) -> Browser:
        """For a request that only our own page may make."""
        browser = self.visiting(request, response)
        own_page = request.headers.get("sec-fetch-site", "same-origin") == "same-origin"
        if not (own_page and _same(request.headers.get("x-csrf-token", ""), self.csrf_token(browser))):
            raise NotAuthorisedError(
                "this page is out of date, or cookies are blocked; allow them and reload"
            )
        return browser

    def csrf_token(self, browser: Browser) -> str:
        return self._store.digest("csrf", browser.id)

    def remember(self, response: Response, session: str, account: str) -> None:
        self._set(response, "session", session)
        self._set(response, "known", self._known(account), _LONGEST_COOKIE_SECONDS)

    def _known(self, account: str) -> str:
        return f"{account}.{self._store.digest('known', account)}"

    def _set(self, response: Response, name: str, value: str, seconds: int | None = None) -> None:
        # Lax, because an application sends people here by a link from its own site.
        response.set_cookie(
            self._prefix + name, value, seconds, secure=self._secure, httponly=True, samesite="lax"
        )


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""


def charge(store: Store, what: str, caller: str, per_hour: int) -> None:
    with store.database.connection() as connection:
        quota.spend(connection, what, caller, per_hour, store.clock())


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())
