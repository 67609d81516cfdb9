"""The endpoints that applications call. The authorization endpoint, which browsers open, is the page's."""

from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.datastructures import QueryParams

from voxseal_node.apps.oidc.grant import AUTHENTICATION_METHODS
from voxseal_node.apps.oidc.keys import CACHE_SECONDS
from voxseal_node.apps.oidc.provider import MAX_REQUEST_LENGTH, Provider
from voxseal_node.apps.oidc.sessions import ACR_VALUES
from voxseal_node.apps.store import Store

# None of these endpoints reads a cookie, so an application that runs in a browser may call them.
_ANY_ORIGIN = {
    "access-control-allow-origin": "*",
    "access-control-allow-headers": "authorization",
    "access-control-expose-headers": "www-authenticate",
}
_PUBLIC = _ANY_ORIGIN | {"cache-control": f"max-age={CACHE_SECONDS}"}


class OAuthError(BaseModel):
    """RFC 6749, section 5.2. These endpoints answer in their standards' form, and not with a Problem."""

    error: str
    error_description: str | None = None


OAUTH_ERRORS: dict[int | str, dict[str, Any]] = {status: {"model": OAuthError} for status in (400, 401)}
_BEARER_ERRORS: dict[int | str, dict[str, Any]] = {
    status: {"description": "No body. WWW-Authenticate has the error, as in RFC 6750"}
    for status in (400, 401)
}


async def _read_form(request: Request) -> str:
    """One character for each byte, so that a body which was cut short is still seen to be too long."""
    return (await request.body())[: MAX_REQUEST_LENGTH + 1].decode("latin-1")


Form = Annotated[str, Depends(_read_form)]


def bearer_token(request: Request) -> str:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def bearer_challenge(request_had_token: bool) -> dict[str, str]:
    """RFC 6750, section 3.1: someone who sent no token is told of no error."""
    return {"www-authenticate": 'Bearer error="invalid_token"' if request_had_token else "Bearer"}


def client_address(request: Request) -> str:
    return request.client.host if request.client else ""


def rate_limit(store: Store, what: str, per_hour: int) -> Callable[[Request], None]:
    """A route dependency that counts each request against its IP address's hourly quota."""

    def spend(request: Request) -> None:
        store.spend_quota(what, client_address(request), per_hour)

    return spend


def openid_routes(provider: Provider, requests_per_hour: int) -> APIRouter:
    router, issuer = APIRouter(tags=["OpenID Connect"]), provider.issuer
    limited = [Depends(rate_limit(provider.store, "OpenID requests", requests_per_hour))]

    @router.get("/.well-known/openid-configuration")
    async def discovery() -> Response:
        metadata = {
            "issuer": issuer,
            "authorization_endpoint": f"{issuer}/authorize",
            "token_endpoint": f"{issuer}/token",
            "userinfo_endpoint": f"{issuer}/userinfo",
            "jwks_uri": f"{issuer}/jwks",
            "scopes_supported": ["openid"],
            "response_types_supported": ["code"],
            "response_modes_supported": ["query"],
            "grant_types_supported": ["authorization_code"],
            "subject_types_supported": ["pairwise"],
            "id_token_signing_alg_values_supported": ["RS256"],
            "token_endpoint_auth_methods_supported": AUTHENTICATION_METHODS,
            "code_challenge_methods_supported": ["S256"],
            "acr_values_supported": ACR_VALUES,
            "prompt_values_supported": ["none", "login", "consent", "select_account"],
            "claims_supported": ["sub", "auth_time", "acr", "amr", "voice_checked", "renewal_due"],
            "request_uri_parameter_supported": False,
            "authorization_response_iss_parameter_supported": True,
        }
        return JSONResponse(metadata, headers=_PUBLIC)

    @router.get("/jwks", dependencies=limited)
    def jwks() -> Response:
        return JSONResponse(provider.keys.jwks(), headers=_PUBLIC)

    @router.post("/token", dependencies=limited, responses=OAUTH_ERRORS)
    def token(request: Request, form: Form) -> Response:
        response = provider.exchange(form, request.headers)
        response.headers.update(_ANY_ORIGIN)
        return response

    @router.get("/userinfo", dependencies=limited, responses=_BEARER_ERRORS)
    @router.post("/userinfo", dependencies=limited, responses=_BEARER_ERRORS)
    def userinfo(request: Request, form: Form) -> Response:
        posted = QueryParams(form).getlist("access_token") if request.method == "POST" else []
        given = list(filter(None, [bearer_token(request), *posted]))
        if len(given) > 1:
            twice = {"www-authenticate": 'Bearer error="invalid_request"'}
            return Response(status_code=400, headers=_ANY_ORIGIN | twice)
        if claims := provider.userinfo("".join(given)):
            return JSONResponse(claims, headers=_ANY_ORIGIN)
        return Response(status_code=401, headers=_ANY_ORIGIN | bearer_challenge(bool(given)))

    @router.options("/token", include_in_schema=False)
    @router.options("/userinfo", include_in_schema=False)
    async def preflight() -> Response:
        return Response(status_code=204, headers=_PUBLIC)

    return router
