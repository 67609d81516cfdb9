"""Refusing a recording that was used before, and running one attempt at a time for each holder.

Fingerprints are kept by holder, so that renewing does not make old recordings usable. They are deleted when the
last of the holder's enrollments is erased or expires.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from voxseal_biometrics.audio import Samples
from voxseal_biometrics.liveness.replay import fingerprint, is_replay
from voxseal_errors import TooManyRequestsError, UnavailableError
from voxseal_node.chain.ledger import Ledger
from voxseal_node.clock import Clock
from voxseal_node.protocol.wire import Address
from voxseal_node.verifier.store import VerifierStore

REMEMBERED = 1000
"""Recordings for each holder."""

LEASE_SECONDS = 20
"""Longer than any attempt takes. A lease lasts this long only if its replica dies."""

_WAIT_SECONDS = 5


@dataclass
class ReplayGuard:
    clock: Clock
    ledger: Ledger
    first_block: int
    store: VerifierStore

    @contextmanager
    def check(self, holder: Address, samples: Samples) -> Iterator[bool]:
        """Yields whether this recording is a replay, while holding the holder's lease.

        It is remembered unless the block raises, so an outage does not use up a recording.
        """
        current = fingerprint(samples)
        with self.lease(holder):
            earlier = self.store.fingerprints(holder)
            replayed = is_replay(current, [stored.fingerprint for stored in earlier])
            yield replayed
            if not replayed:
                self.store.add_fingerprint(holder, current, self.clock(), evict=earlier[REMEMBERED - 1 :])

    def remember(self, holder: Address, samples: Samples) -> None:
        with self.check(holder, samples):
            pass

    @contextmanager
    def lease(self, holder: Address) -> Iterator[None]:
        """Exclusive across all of the verifier's replicas.

        Keepers count attempts separately, and a decision needs only four of five. Attempts that raced, reaching
        the keepers in different orders, could therefore get a quarter more than the limits allow.
        """
        token, give_up = os.urandom(16).hex(), time.monotonic() + _WAIT_SECONDS
        while not self.store.take_lease(holder, token, self.clock(), LEASE_SECONDS):
            if time.monotonic() > give_up:
                raise TooManyRequestsError("another attempt is in progress; try again in a minute")
            time.sleep(0.05)
        try:
            yield
        finally:
            with suppress(UnavailableError):
                self.store.release_lease(holder, token)

    def follow_erasures(self) -> None:
        first, final = max(self.store.event_cursor(), self.first_block), self.ledger.finalized_block()
        for last, enrolled, erased in self.ledger.enrollment_events(first, final.number):
            records = {enrollment: self.ledger.enrollment(enrollment) for enrollment in enrolled}
            if not self.store.apply_events(range(first, last + 1), records, erased):
                return
            first = last + 1
        self.store.prune_fingerprints(final.time)
