"""A suspect behind HTTP: recordings go out as a form, and one JSON field comes back."""

import json
from typing import Any

import httpx

from voxseal_errors import AudioError, InputError, UnavailableError

MAX_ANSWER_BYTES = 1 << 20
_REFUSED = (400, 422)
_TIMEOUT_SECONDS = 60


class Endpoint:
    def __init__(self, url: str, field: str) -> None:
        try:
            self._url = httpx.URL(url)
        except httpx.InvalidURL:
            raise InputError("the suspect's address is not a URL; check it") from None
        self._field = field
        self._trust = httpx.create_ssl_context()
        self.name = str(self._url.copy_with(userinfo=b"", query=None))
        """Without a password or a token, since it goes into reports."""

    def __call__(self, audio: bytes, other: bytes | dict[str, bytes] | None = None) -> Any:
        """`other` is a second recording to score, or the speakers to choose from."""
        files = {"audio": audio, **({"other": other} if isinstance(other, bytes) else other or {})}
        form = {name: (f"{name}.wav", wav, "audio/wav") for name, wav in files.items()}
        try:
            with httpx.stream(
                "POST", self._url, files=form, timeout=_TIMEOUT_SECONDS, verify=self._trust
            ) as reply:
                if reply.status_code in _REFUSED:
                    raise AudioError(f"{self.name} answered {reply.status_code}")
                if not reply.is_success:
                    raise UnavailableError(f"{self.name} answered {reply.status_code}; check the address")
                body = next(reply.iter_bytes(MAX_ANSWER_BYTES), b"")
        except httpx.HTTPError as error:
            raise UnavailableError(f"cannot reach {self.name} ({type(error).__name__}); try again") from None
        try:
            return json.loads(body)[self._field]
        except (ValueError, TypeError, KeyError, RecursionError):
            raise InputError(
                f'{self.name} did not answer with JSON of at most 1 MiB that has "{self._field}"; '
                "say what it answers with, or wrap it in a Python callable"
            ) from None
