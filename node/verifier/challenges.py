"""Single-use phrases. They are in the database, so that a phrase is spent once across all replicas."""

import os
import secrets
from collections.abc import Callable

from biometrics.errors import InputError
from biometrics.liveness.phrase import LANGUAGES
from node import quota
from node.database import Row
from node.errors import ChallengeError
from node.folder import VerifierSettings
from node.protocol.attempts import Attempt
from node.protocol.signin import Challenge, ChallengeRequest
from node.protocol.wire import to_hex
from node.station import Station

DrawDigits = Callable[[int], str]


def random_digits(count: int) -> str:
    return f"{secrets.randbelow(10**count):0{count}}"


class Challenges:
    def __init__(self, station: Station, settings: VerifierSettings, draw: DrawDigits) -> None:
        self._station = station
        self._settings = settings
        self._draw = draw

    def issue(self, request: ChallengeRequest, client: str) -> Challenge:
        """A phrase for the holder to speak. Asking costs no attempt."""
        station, settings, now = self._station, self._settings, self._station.clock()
        if request.language not in LANGUAGES:
            raise InputError(f"choose one of these languages: {', '.join(LANGUAGES)}")
        station.access(request.enrollment, station.address).require_allowed()
        digits = self._draw(settings.phrase_digits)
        challenge = Challenge(
            id=to_hex(os.urandom(32)),
            phrase=" ".join(digits),
            language=request.language,
            expiry=now + settings.phrase_seconds,
        )
        with station.database.transaction() as connection:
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
        with self._station.database.connection() as connection:
            row = connection.row(
                "DELETE FROM challenges WHERE id = :id AND enrollment = :enrollment AND expiry >= :now"
                " RETURNING digits, language",
                id=attempt.nonce,
                enrollment=attempt.enrollment,
                now=self._station.clock(),
            )
        if row is None:
            raise ChallengeError("this phrase has expired or was already used; ask for a new one")
        return row

    def forget_expired(self) -> None:
        with self._station.database.connection() as connection:
            connection.run("DELETE FROM challenges WHERE expiry < :now", now=self._station.clock())
