"""The endpoints of OpenID for Verifiable Credential Issuance 1.0, and the one that gives a wallet an offer."""

from typing import Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import JSONResponse
from starlette.datastructures import QueryParams

from voxseal_node.apps.credentials import metadata, proofs
from voxseal_node.apps.credentials.issuer import Issuer
from voxseal_node.apps.credentials.messages import OFFER, IssuanceError
from voxseal_node.apps.credentials.metadata import GRANT_TYPE, PATH
from voxseal_node.apps.credentials.offers import TOKEN_SECONDS
from voxseal_node.apps.oidc.routes import OAUTH_ERRORS, Form, bearer_challenge, bearer_token, rate_limit
from voxseal_node.transport.api import Api


def serve_credentials(api: Api, issuer: Issuer, service_name: str, requests_per_hour: int) -> None:
    router = APIRouter(tags=["Credentials"])
    limited = [Depends(rate_limit(issuer.store, "credential requests", requests_per_hour))]

    @router.get("/.well-known/openid-credential-issuer")
    async def credential_issuer() -> dict[str, Any]:
        return metadata.credential_issuer(issuer.url, service_name)

    @router.get(f"/.well-known/oauth-authorization-server{PATH}")
    async def authorization_server() -> dict[str, Any]:
        return metadata.authorization_server(issuer.url)

    @router.get("/.well-known/jwt-vc-issuer")
    async def issuer_keys() -> dict[str, str]:
        return {"issuer": issuer.url, "jwks_uri": f"{issuer.url}/jwks"}

    @router.post(f"{PATH}/token", dependencies=limited, responses=OAUTH_ERRORS)
    def claim_offer(form: Form) -> dict[str, Any]:
        fields, names = QueryParams(form), ("grant_type", "pre-authorized_code", "tx_code")
        grant, code, digits = map(fields.get, names)
        if grant and grant != GRANT_TYPE:
            raise IssuanceError("unsupported_grant_type", f"use {GRANT_TYPE}")
        if not (grant and code and digits) or any(len(fields.getlist(name)) > 1 for name in names):
            raise IssuanceError(
                "invalid_request", "send grant_type, pre-authorized_code and tx_code, once each"
            )
        token = issuer.offers.claim(code, digits)
        return {"access_token": token, "token_type": "Bearer", "expires_in": TOKEN_SECONDS}

    @router.post(f"{PATH}/nonce")
    async def nonce() -> dict[str, str]:
        return {"c_nonce": proofs.new_nonce(issuer.store)}

    @router.post(PATH, dependencies=limited, responses=OAUTH_ERRORS)
    def credential(request: Request, body: Form) -> dict[str, Any]:
        return {"credentials": [{"credential": issuer.issue(bearer_token(request), body)}]}

    api.app.include_router(router)
    api.app.add_exception_handler(IssuanceError, _oauth_error)
    api.serve(OFFER, issuer.offer_credential)


async def _oauth_error(request: Request, error: Exception) -> Response:
    assert isinstance(error, IssuanceError)
    body = {"error": error.code, "error_description": str(error)}
    if error.code == "invalid_token":
        return JSONResponse(body, 401, bearer_challenge(bool(bearer_token(request))))
    return JSONResponse(body, 400)
