"""What the page asks of the verifier, beyond the protocol. All but the first need the CSRF token."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from voxseal_biometrics.liveness.phrase import LANGUAGES
from voxseal_errors import NotAuthorisedError
from voxseal_node.apps.oidc import accounts, codes, sessions
from voxseal_node.apps.oidc.options import SignInOptions
from voxseal_node.apps.oidc.provider import Provider
from voxseal_node.apps.web import messages
from voxseal_node.apps.web.browsers import Browser, Browsers
from voxseal_node.apps.web.signin import Judged, SignIns
from voxseal_node.context import NodeContext
from voxseal_node.protocol.consent import Factors
from voxseal_node.transport.endpoints import Done
from voxseal_node.verifier.challenges import Challenges

SHOWN_EVENTS = 50


def page_routes(
    context: NodeContext, provider: Provider, browsers: Browsers, sign_ins: SignIns, challenges: Challenges
) -> APIRouter:
    router, store = APIRouter(prefix="/web", include_in_schema=False), provider.store
    visiting, acting = Depends(browsers.visiting), Depends(browsers.acting)

    @router.get("/context")
    def page_context(
        visit: Annotated[messages.Visit, Query()], browser: Annotated[Browser, visiting]
    ) -> messages.Context:
        asking = provider.asking(visit.request) if visit.request else None
        return messages.Context(
            issuer=provider.issuer,
            service=context.network.service(context.address).name,
            verifier=context.address,
            csrf_token=browsers.csrf_token(browser),
            options=SignInOptions.read(store),
            languages=LANGUAGES,
            free_speech=context.ledger.allows(context.address, Factors.PHRASE),
            warning_seconds=accounts.WARNING_SECONDS,
            application=asking
            and messages.Application(name=asking.client.name, acr_values=asking.acr_values),
            session=signed_in(browser),
        )

    @router.post("/begin")
    def begin(asked: messages.Beginning, browser: Annotated[Browser, acting]) -> messages.Prompt:
        return messages.Prompt(
            action=sign_ins.action(browser, asked.request, asked.successor),
            challenge=challenges.issue(asked.phrase, browser.caller) if asked.phrase else None,
            now=context.clock(),
        )

    @router.post("/voice")
    def by_voice(
        asked: messages.VoiceSignIn, browser: Annotated[Browser, acting], response: Response
    ) -> messages.Result:
        return conclude(sign_ins.by_voice(browser, asked), browser, response)

    @router.post("/code")
    def by_code(
        asked: messages.CodeSignIn, browser: Annotated[Browser, acting], response: Response
    ) -> messages.Result:
        return conclude(sign_ins.by_code(browser, asked), browser, response)

    @router.post("/recovery", dependencies=[acting])
    def check_recovery_code(asked: messages.RecoveryCode) -> Done:
        """So that nobody records a new enrollment only to learn that their code is mistyped."""
        with store.database.connection() as connection:
            codes.find(store, connection, asked.code, ("recovery",))
        return Done()

    @router.post("/saved-codes")
    def save_codes(browser: Annotated[Browser, acting]) -> messages.SavedCodes:
        if "saved-code" not in SignInOptions.read(store).alternatives:
            raise NotAuthorisedError("this service does not accept saved codes")
        return messages.SavedCodes(
            codes=codes.issue(store, sign_ins.recent_voice(browser).account, "saved-code")
        )

    @router.post("/decline", dependencies=[acting])
    def decline(visit: messages.Visit) -> messages.Destination:
        return messages.Destination(location=provider.decline(visit.request))

    @router.post("/sign-out")
    def sign_out(browser: Annotated[Browser, acting]) -> Done:
        sessions.end(store, browser.session)
        return Done()

    def signed_in(browser: Browser) -> messages.SignedIn | None:
        if not (session := sign_ins.session(browser)):
            return None
        with store.database.connection() as connection:
            history = accounts.history(connection, session.account)[-SHOWN_EVENTS:]
        # Who approved, and why, is the service's own record.
        history = [event.model_copy(update={"approver": None, "reason": None}) for event in history]
        return messages.SignedIn(enrollment=session.enrollment, factors=session.factors, history=history)

    def conclude(judged: Judged, browser: Browser, response: Response) -> messages.Result:
        if judged.session:
            sessions.end(store, browser.session)
            browsers.remember(response, judged.session, judged.account)
        return judged.result

    return router
