"""What is true of a voice. It asks no wallet, and shares no code with one for finding enrollments."""

from unittest.mock import patch

import numpy as np

from tests.voices.network import BANK
from voxseal_errors import InputError, NotAuthorisedError
from voxseal_node.keeper.gallery import Gallery
from voxseal_node.mpc import decoding
from voxseal_node.mpc.sharing import ABSENT, MAX_SCORE
from voxseal_node.protocol.consent import Factors
from voxseal_node.protocol.wire import ZERO_ADDRESS, ZERO_HASH


class Oracle:
    def __init__(self, rig):
        self._rig, self._ledger = rig, rig.ledger
        self._quorum = range(rig.network.committees[0].answers_needed)
        self._read_to = self._ledger.latest_block().number

    def new_enrollments(self):
        """Every enrollment on the chain since the last call, whoever made it."""
        first, self._read_to = self._read_to + 1, self._ledger.latest_block().number
        pages = self._ledger.identities.events(["Enrolled"], first, self._read_to)
        return [event.args["enrollment"] for _, events in pages for event in events]

    def is_live(self, enrollment):
        """Not erased on the chain, nor at the keepers."""
        with self._rig.running.keepers[0].galleries.store.tables() as tables:
            return (
                tables.fragments.find(enrollment).is_live and not self._ledger.enrollment(enrollment).erased
            )

    def guardian(self, enrollment):
        guardian = self._ledger.guardianship(enrollment).guardian
        return None if guardian == ZERO_ADDRESS else guardian

    def may_withdraw(self, enrollment, address):
        return self._ledger.identities.read("mayWithdraw", enrollment, address)

    def admits(self, enrollment, service):
        """Whether any keeper lets this service start a verification.

        The probe is too short. A keeper finds that out only once it has admitted the attempt, and then logs
        nothing, so asking uses up none of the holder's attempts.
        """
        driver = self._rig.drivers[service]
        attempt = driver.checked_attempt(None, enrollment, Factors.PHRASE, expiry=self._rig.clock() + 60)
        try:
            driver.converse(driver.requests(attempt, [1.0]), [0])
        except NotAuthorisedError:
            return False
        except InputError as error:
            if "dimension" in str(error):
                return True
            raise
        raise AssertionError("a keeper scored a probe of the wrong dimension")

    def finds(self, recording):
        """Whether the bank's search would name any of this voice's enrollments, were it their only one.

        Two that match are "nobody", which would hide both.
        """
        probe = self._rig.model.embed(recording)
        found, scans = self._search(probe)
        points, thresholds = dict(enumerate(scan.scores for scan in scans)), scans[0].thresholds
        scores = decoding.decode(points, degree=1, needed=len(self._quorum))
        matching = np.flatnonzero((thresholds <= scores) & (scores <= MAX_SCORE))
        return found or (len(matching) > 1 and any(self._search(probe, only=at)[0] for at in matching))

    def _search(self, probe, only=None):
        """Whether it names anybody, and each keeper's scan. With `only`, no other position is scored."""
        driver, scan, scans = self._rig.drivers[BANK], Gallery.scan, []

        def watched(*arguments):
            scans.append(own := scan(*arguments))
            if only is not None:
                own.scores[np.arange(len(own.scores)) != only] = ABSENT
            return own

        with patch.object(Gallery, "scan", watched):
            votes = driver.converse(driver.search_requests(probe), self._quorum).finish([0])
        return votes[0].decision.enrollment != ZERO_HASH, scans
