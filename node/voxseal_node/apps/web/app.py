"""The web app and the OpenID provider, assembled on a verifier's application."""

from pathlib import Path

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.datastructures import QueryParams

from voxseal_errors import InputError, UnavailableError
from voxseal_node.apps.oidc.keys import SigningKeys
from voxseal_node.apps.oidc.provider import MAX_REQUEST_LENGTH, TOO_LONG, Provider
from voxseal_node.apps.oidc.routes import Form, openid_routes
from voxseal_node.apps.oidc.store import Store
from voxseal_node.apps.web.browsers import Browsers, address_of, charge
from voxseal_node.apps.web.policy import SecurityHeaders, page_policy
from voxseal_node.apps.web.routes import page_routes
from voxseal_node.apps.web.signin import SignIns
from voxseal_node.context import NodeContext
from voxseal_node.folder import VerifierSettings
from voxseal_node.transport.limits import problem_response
from voxseal_node.verifier.challenges import Challenges
from voxseal_node.verifier.verification import VerificationService

_HERE = Path(__file__).parent


class WebApp:
    def __init__(
        self,
        app: FastAPI,
        context: NodeContext,
        settings: VerifierSettings,
        listener: VerificationService,
        challenges: Challenges,
    ) -> None:
        self.issuer = context.network.service(context.address).url
        self.store = store = Store(context.database, settings.secret, context.clock)
        self.keys = SigningKeys(store)
        self.provider = provider = Provider(store, self.keys, self.issuer)
        self.browsers = Browsers(store, self.issuer, settings.page_requests_per_hour)
        self.sign_ins = SignIns(context, listener, provider)
        self._policy = page_policy(context.network)

        def charge_application(request: Request) -> None:
            charge(store, "OpenID requests", address_of(request), settings.openid_requests_per_hour)

        app.include_router(openid_routes(provider, charge_application))
        app.include_router(page_routes(context, provider, self.browsers, self.sign_ins, challenges))
        app.include_router(self._pages())
        app.mount("/static", StaticFiles(directory=_HERE / "static"))
        app.add_middleware(SecurityHeaders, tls=self.issuer.startswith("https:"))

    def _pages(self) -> APIRouter:
        router = APIRouter(include_in_schema=False)
        screens = "\n".join(path.read_text("utf-8") for path in sorted(_HERE.glob("screens/*.html")))
        html = (_HERE / "page.html").read_text("utf-8").replace("<!-- screens -->", screens)

        @router.get("/")
        async def home() -> Response:
            return self._page(html)

        @router.get("/authorize")
        def authorize(request: Request, response: Response) -> Response:
            query = request.scope["query_string"].decode("latin-1")
            try:
                browser = self.browsers.visiting(request, response)
                answer = self.provider.authorize(query, self.sign_ins.session(browser), browser.session)
            # The page asks about the same request, gets the same error, and shows it.
            except InputError:
                return self._page(html, 400)
            except UnavailableError as error:
                return self._page(html, problem_response(error).status_code)
            return answer or self._page(html)

        @router.post("/authorize")
        async def authorize_by_form(form: Form) -> Response:
            """Cookies are withheld from another site's POST, and sent with the GET that follows it."""
            if (
                len(form) > MAX_REQUEST_LENGTH
            ):  # Its end is lost, and with it perhaps `max_age` or `acr_values`.
                raise InputError(TOO_LONG)
            return RedirectResponse(f"authorize?{QueryParams(form)}", 303)

        return router

    def _page(self, html: str, status: int = 200) -> Response:
        return HTMLResponse(html, status, {"content-security-policy": self._policy})
