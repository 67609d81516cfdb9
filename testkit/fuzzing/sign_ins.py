"""Valid requests of the web page, OpenID Connect and credential issuance, changed.

State is not compared here, because a refusal is meant to use up a code or one of its tries.
"""

import json
from collections.abc import Callable
from random import Random
from typing import Any
from urllib.parse import parse_qsl, urlencode

import httpx
from cryptography.hazmat.primitives.asymmetric import ec, utils
from cryptography.hazmat.primitives.hashes import SHA256
from joserfc.util import urlsafe_b64encode

from testkit.corpus import Voice
from testkit.driver import random_hash
from testkit.fuzzing import mutations
from testkit.fuzzing.findings import Findings
from testkit.fuzzing.harness import RECORDING, Harness
from testkit.fuzzing.seeds import Json
from testkit.identity_wallet import GRANT, IdentityWallet
from testkit.site import PKCE, Application, Holder, Site, Visitor
from voxseal_node.apps.credentials.offers import AcceptedVerification
from voxseal_node.apps.oidc import codes
from voxseal_node.apps.web.messages import SignInWithCode
from voxseal_node.protocol.wire import to_hex

Request = tuple[Json, Callable[[Any], httpx.Response]]
"""Valid content, and how to send that or anything else."""


class SignedIn:
    """A browser that has just signed in by voice. Redirects are never followed."""

    def __init__(self, harness: Harness) -> None:
        harness.rig.advance(3600, jobs=False)  # For a fresh allowance.
        self._harness, self._site = harness, Site(harness.rig, harness.model, None)
        self._application = Application(self._site, callback=f"{self._site.url}/callback")
        self._visitor, self._holder = Visitor(self._site), self._newcomer()
        assert self._visitor.speak(self._holder).json()["accepted"]
        self._store = harness.rig.verifier.provider.store

    def authorization(self) -> Request:
        fields = dict(parse_qsl(self._application.request(max_age=600, prompt="none")))
        return fields, lambda content: self._visitor.http.get(f"/authorize?{_form(content)[:60_000]}")

    def token(self) -> Request:
        own = self._application
        code = self._visitor.authorize(own.request())["code"]
        fields = {"grant_type": "authorization_code", "code": code, "redirect_uri": own.callback}
        return self._posted(
            "/token", fields | {"code_verifier": PKCE, "client_id": own.id, "client_secret": own.secret}
        )

    def userinfo(self) -> Request:
        fields, send = self.token()
        return self._posted("/userinfo", {"access_token": send(fields).json()["access_token"]})

    def offer_claim(self) -> Request:
        wallet = self._offered()
        return self._posted(
            "/credentials/token",
            {"grant_type": GRANT, "pre-authorized_code": wallet.code, "tx_code": wallet.digits},
        )

    def credential(self) -> Request:
        def send(content: Any) -> httpx.Response:
            proof = b".".join(
                urlsafe_b64encode(json.dumps(content.get(part)).encode()) for part in ("header", "claims")
            )
            halves = utils.decode_dss_signature(wallet.key.private_key.sign(proof, ec.ECDSA(SHA256())))
            proof += b"." + urlsafe_b64encode(b"".join(half.to_bytes(32) for half in halves))
            body = json.dumps(content | {"proofs": {"jwt": [proof.decode()]}})
            return wallet.http.post(
                "/credentials", content=body, headers={"authorization": f"Bearer {token}"}
            )

        wallet = self._offered()
        token, nonce = (
            wallet.claim()["access_token"],
            wallet.http.post("/credentials/nonce").json()["c_nonce"],
        )
        return {
            "credential_configuration_id": "voice-check",
            "header": {
                "alg": "ES256",
                "typ": "openid4vci-proof+jwt",
                "jwk": wallet.key.as_dict(private=False),
            },
            "claims": {"aud": wallet.issuer, "iat": 0, "nonce": nonce},
        }, send

    def beginning(self) -> Request:
        return self._page(
            "begin", successor=random_hash(), phrase={"enrollment": self._holder.enrollment, "language": "en"}
        )

    def by_voice(self) -> Request:
        request, holder = self._application.request(), self._newcomer()
        voice = holder.attempt(self._visitor.action(request))
        return self._page("voice", request=request, voice=voice, successor=None, recovery_code=None)

    def by_code(self) -> Request:
        message = SignInWithCode(
            enrollment=self._holder.enrollment,
            verifier=self._harness.verifier.address,
            action=self._visitor.action(),
            deadline=self._harness.soon,
        )
        signed = {"message": message.model_dump(), "signature": to_hex(self._holder.key.sign(message))}
        (code,) = codes.issue(self._store, self._holder.enrollment, "service-code")
        return self._page("code", request="", code=code, **signed)

    def standing(self) -> Request:
        return self._json("standing", **self._visitor.key_proof(self._holder))

    def recovering(self) -> Request:
        lost, new = self._newcomer(), self._newcomer()
        Visitor(self._site).speak(lost).raise_for_status()
        (code,) = codes.issue(self._store, lost.enrollment, "recovery")
        return self._json("recover", code=code, **self._visitor.key_proof(new))

    def keeping_session(self) -> Request:
        ticket = self._visitor.context()["session"]["ticket"]
        self._holder.regrant()
        return self._json("keep-session", ticket=ticket)

    def declining(self) -> Request:
        return self._page("decline")

    def _newcomer(self) -> Holder:
        return Holder(self._site, Voice([RECORDING], [RECORDING]))

    def _offered(self) -> IdentityWallet:
        accepted = AcceptedVerification(self._holder.enrollment, ("key", "voice"), self._harness.rig.clock())
        return IdentityWallet(self._harness.rig.verifier.offers.make(random_hash(), accepted))

    def _posted(self, path: str, fields: Json) -> Request:
        return fields, lambda content: self._site.http.post(path, content=_form(content))

    def _page(self, name: str, **fields: object) -> Request:
        return self._json(name, **{"request": self._application.request(), **fields})

    def _json(self, name: str, **fields: object) -> Request:
        http, headers = self._visitor.http, {"content-type": "application/json"}
        return fields, lambda content: http.post(f"/web/{name}", content=json.dumps(content), headers=headers)


SIGN_INS: dict[str, Callable[[SignedIn], Request]] = {
    "/authorize": SignedIn.authorization,
    "/token": SignedIn.token,
    "/userinfo": SignedIn.userinfo,
    "/credentials/token": SignedIn.offer_claim,
    "/credentials": SignedIn.credential,
    "/web/begin": SignedIn.beginning,
    "/web/voice": SignedIn.by_voice,
    "/web/code": SignedIn.by_code,
    "/web/standing": SignedIn.standing,
    "/web/recover": SignedIn.recovering,
    "/web/keep-session": SignedIn.keeping_session,
    "/web/decline": SignedIn.declining,
}


def fuzz_sign_in(harness: Harness, path: str, cases: int, seed: int) -> Findings:
    random, findings, browser = Random(f"{seed} {path}"), Findings(), SignedIn(harness)
    request = None
    while findings.cases < cases:
        valid, send = request = request or SIGN_INS[path](browser)
        if not isinstance(content := mutations.of_json(random, valid), dict):
            continue
        findings.cases += 1
        if (reply := send(content)).status_code == 500:
            findings.fault("500", json.dumps(content)[:300])
        findings.accepted += not reply.is_error
        if not (reply.is_error and path.startswith("/web/")):
            request = None  # Its code may be spent.
    valid, send = SIGN_INS[path](browser)
    if (reply := send(valid)).is_error:
        findings.fault("valid refused", reply.text[:200])
    for location in harness.crashes.take():
        findings.fault("crash", location)
    return findings


def _form(content: Json) -> str:
    return urlencode(content, doseq=True, errors="surrogatepass")
