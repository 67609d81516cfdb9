"""Calling the service API from Python."""

import re
from typing import Any

from voxseal_errors import NotAuthorisedError
from voxseal_node.transport.remote import Remote


class Caller(Remote):
    def __init__(self, url: str, api_key: str) -> None:
        if not re.fullmatch(r"voxseal_[0-9a-f]{64}", api_key):
            raise NotAuthorisedError("set VOXSEAL_API_KEY to a key from `voxseal api-keys add`")
        super().__init__(url, "the verifier", timeout=600)
        self._authorization = {"authorization": f"Bearer {api_key}"}

    def send(self, method: str, path: str = "", **request: Any) -> tuple[int, bytes]:
        return super().send(method, path, **request | {"headers": request["headers"] | self._authorization})
