"""Single-use phrases. They are in the database, so that a phrase is spent once across all replicas."""

import os
import secrets
from collections.abc import Callable

from voxseal_biometrics.liveness.phrase import LANGUAGES
from voxseal_errors import ChallengeError, InputError
from voxseal_node.context import NodeContext
from voxseal_node.folder import VerifierSettings
from voxseal_node.protocol.attempts import Attempt
from voxseal_node.protocol.signin import Challenge, ChallengeRequest
from voxseal_node.protocol.wire import to_hex
from voxseal_node.storage import quota
from voxseal_node.storage.database import Row

DrawDigits = Callable[[int], str]


def random_digits(count: int) -> str:
    return f"{secrets.randbelow(10**count):0{count}}"


class Challenges:
    def __init__(self, context: NodeContext, settings: VerifierSettings, draw: DrawDigits) -> None:
        self._context = context
        self._settings = settings
        self._draw = draw

    def issue(self, request: ChallengeRequest, client: str) -> Challenge:
        """A phrase for the holder to speak. Asking costs no attempt."""
        context, settings, now = self._context, self._settings, self._context.clock()
        if request.language not in LANGUAGES:
            raise InputError(f"choose one of these languages: {', '.join(LANGUAGES)}")
        context.access.for_enrollment(request.enrollment, context.address).require_allowed()
        digits = self._draw(settings.phrase_digits)
        challenge = Challenge(
            id=to_hex(os.urandom(32)),
            phrase=" ".join(digits),
            language=request.language,
            expiry=now + settings.phrase_seconds,
        )
        with context.database.transaction() as connection:
            # Without a limit, someone could ask until the phrase matched a recording that they hold.
            quota.spend(
                connection, "phrases", client, settings.challenges_per_hour, now, about=request.enrollment
            )
            connection.run(
                "INSERT INTO challenges VALUES (:id, :enrollment, :digits, :language, :expiry)",
                enrollment=request.enrollment,
                digits=digits,
                **challenge.model_dump(exclude={"phrase"}),
            )
        return challenge

    def spend(self, attempt: Attempt) -> Row:
        with self._context.database.connection() as connection:
            row = connection.row(
                "DELETE FROM challenges WHERE id = :id AND enrollment = :enrollment AND expiry >= :now"
                " RETURNING digits, language",
                id=attempt.nonce,
                enrollment=attempt.enrollment,
                now=self._context.clock(),
            )
        if row is None:
            raise ChallengeError("this phrase has expired or was already used; ask for a new one")
        return row

    def forget_expired(self) -> None:
        with self._context.database.connection() as connection:
            connection.run("DELETE FROM challenges WHERE expiry < :now", now=self._context.clock())
