"""The endpoints of OpenID for Verifiable Credential Issuance 1.0, and the two ways to get an offer."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import JSONResponse
from starlette.datastructures import QueryParams

from voxseal_node.apps.credentials import metadata, proofs
from voxseal_node.apps.credentials.errors import IssuanceError
from voxseal_node.apps.credentials.issuer import Issuer
from voxseal_node.apps.credentials.messages import OFFER, Offer
from voxseal_node.apps.credentials.metadata import GRANT_TYPE, PATH
from voxseal_node.apps.credentials.offers import TOKEN_SECONDS, Accepted
from voxseal_node.apps.oidc.routes import OAUTH_ERRORS, Form, bearer_challenge, bearer_token
from voxseal_node.apps.web.app import WebApp
from voxseal_node.apps.web.browsers import Browser, address_of, charge
from voxseal_node.folder import VerifierSettings
from voxseal_node.transport.api import Api


def serve_credentials(api: Api, issuer: Issuer, web: WebApp, settings: VerifierSettings) -> None:
    def count(request: Request) -> None:
        charge(web.store, "credential requests", address_of(request), settings.page_requests_per_hour)

    router, limited = APIRouter(tags=["Credentials"]), [Depends(count)]

    @router.post("/web/credential-offer", include_in_schema=False)
    def offer_to_page(browser: Annotated[Browser, Depends(web.browsers.acting)]) -> Offer:
        session = web.sign_ins.recent_voice(browser)
        return issuer.offers.make(
            browser.session, Accepted(session.enrollment, session.factors, session.time)
        )

    @router.get("/.well-known/openid-credential-issuer")
    async def credential_issuer() -> dict[str, Any]:
        return metadata.of_issuer(web.issuer, settings.name)

    @router.get(f"/.well-known/oauth-authorization-server{PATH}")
    async def authorization_server() -> dict[str, Any]:
        return metadata.of_authorization_server(web.issuer)

    @router.get("/.well-known/jwt-vc-issuer")
    async def issuer_keys() -> dict[str, str]:
        return {"issuer": web.issuer, "jwks_uri": f"{web.issuer}/jwks"}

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
        return {"c_nonce": proofs.new_nonce(web.store)}

    @router.post(PATH, dependencies=limited, responses=OAUTH_ERRORS)
    def credential(request: Request, body: Form) -> dict[str, Any]:
        return {"credentials": [{"credential": issuer.issue(bearer_token(request), body)}]}

    api.app.include_router(router)
    api.app.add_exception_handler(IssuanceError, _explain)
    api.serve(OFFER, issuer.offer_credential)


async def _explain(request: Request, error: Exception) -> Response:
    assert isinstance(error, IssuanceError)
    body = {"error": error.name, "error_description": str(error)}
    if error.name == "invalid_token":
        return JSONResponse(body, 401, bearer_challenge(bool(bearer_token(request))))
    return JSONResponse(body, 400)
