"""SD-JWT (RFC 9901), as far as an issuer of top-level claims needs it."""

import json
import secrets
from collections.abc import Mapping
from hashlib import sha256

from joserfc import jwt
from joserfc.jwk import Key
from joserfc.util import urlsafe_b64encode

from voxseal_node.apps.credentials.metadata import ALGORITHM, FORMAT


def issue(shown: Mapping[str, object], optional: Mapping[str, object], key: Key) -> str:
    """The holder can leave out each `optional` claim, of which the signature covers only a salted hash."""
    disclosures = [
        urlsafe_b64encode(json.dumps([secrets.token_urlsafe(16), name, value]).encode())
        for name, value in optional.items()
    ]
    # Sorted, so that the order says nothing about which claim is which.
    digests = sorted(urlsafe_b64encode(sha256(disclosure).digest()).decode() for disclosure in disclosures)
    header = {"alg": ALGORITHM, "typ": FORMAT, "kid": key.kid}
    signed = jwt.encode(header, {**shown, "_sd": digests, "_sd_alg": "sha-256"}, key)
    return "~".join([signed, *(disclosure.decode() for disclosure in disclosures), ""])
