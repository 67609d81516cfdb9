"""An identity wallet that speaks OpenID4VCI one step at a time, so that a test can get any step wrong."""

import json
from urllib.parse import parse_qs, urlsplit

import httpx
from joserfc import jwt
from joserfc.jwk import ECKey
from joserfc.jws import JWSRegistry
from joserfc.util import urlsafe_b64decode

from testkit.environment import HTTP_SECONDS

GRANT = "urn:ietf:params:oauth:grant-type:pre-authorized_code"


class IdentityWallet:
    def __init__(self, offer, url=None):
        scanned = json.loads(parse_qs(urlsplit(offer.uri).query)["credential_offer"][0])
        self.issuer, self.code = scanned["credential_issuer"], scanned["grants"][GRANT]["pre-authorized_code"]
        self.digits, self.key = offer.transaction_code, ECKey.generate_key("P-256")
        self.http = httpx.Client(base_url=url or self.issuer, timeout=HTTP_SECONDS)

    def claim(self, **changes):
        form = {"grant_type": GRANT, "pre-authorized_code": self.code, "tx_code": self.digits} | changes
        return self.http.post("/credentials/token", data=form).json()

    def proof(self, header=None, key=None, **changes):
        usual = {"alg": "ES256", "typ": "openid4vci-proof+jwt", "jwk": self.key.as_dict(private=False)}
        claims = {
            "aud": self.issuer,
            "iat": 0,
            "nonce": self.http.post("/credentials/nonce").json()["c_nonce"],
        } | changes
        lenient = JWSRegistry(strict_check_header=False)
        return jwt.encode(usual | (header or {}), claims, key or self.key, registry=lenient)

    def ask(self, token, proof=None, **changes):
        body = {"credential_configuration_id": "voice-check", "proofs": {"jwt": [proof or self.proof()]}}
        return self.http.post(
            "/credentials", json=body | changes, headers={"authorization": f"Bearer {token}"}
        ).json()

    def collect(self):
        """The credential's disclosable claims."""
        (issued,) = self.ask(self.claim()["access_token"])["credentials"]
        parts = issued["credential"].encode().split(b"~")[1:-1]
        return dict(json.loads(urlsafe_b64decode(part))[1:] for part in parts)
