"""The OpenID4VCI metadata by which an identity wallet discovers the issuer."""

from typing import Any, Final

CONFIGURATION = "voice-check"
CREDENTIAL_TYPE = "urn:voxseal:credential:voice-check:1"
FORMAT = "dc+sd-jwt"
GRANT_TYPE = "urn:ietf:params:oauth:grant-type:pre-authorized_code"
ALGORITHM: Final = "ES256"
PATH = "/credentials"
"""Also ends the authorization server's name, so that no wallet takes it for the OpenID provider."""

_CLAIMS = {
    "factors": "What was checked",
    "verified_at": "When it was checked",
    "sub": "Identity",
    "enrollment": "Enrollment",
    "witnessed": "Enrollment witnessed by the issuer",
}


def credential_issuer(issuer: str, service: str) -> dict[str, Any]:
    claims = [
        {"path": [claim], "display": [{"name": name, "locale": "en"}]} for claim, name in _CLAIMS.items()
    ]
    return {
        "credential_issuer": issuer,
        "authorization_servers": [issuer + PATH],
        "credential_endpoint": issuer + PATH,
        "nonce_endpoint": f"{issuer}{PATH}/nonce",
        "display": [{"name": service}],
        "credential_configurations_supported": {
            CONFIGURATION: {
                "format": FORMAT,
                "vct": CREDENTIAL_TYPE,
                "cryptographic_binding_methods_supported": ["jwk"],
                "credential_signing_alg_values_supported": [ALGORITHM],
                "proof_types_supported": {"jwt": {"proof_signing_alg_values_supported": [ALGORITHM]}},
                "credential_metadata": {
                    "display": [{"name": "Voice check", "locale": "en"}],
                    "claims": claims,
                },
            }
        },
    }


def authorization_server(issuer: str) -> dict[str, Any]:
    return {
        "issuer": issuer + PATH,
        "token_endpoint": f"{issuer}{PATH}/token",
        "grant_types_supported": [GRANT_TYPE],
        "token_endpoint_auth_methods_supported": ["none"],
        "pre-authorized_grant_anonymous_access_supported": True,
    }
