"""Turning a recording into a probe, and the channels over which keepers get their shares of it."""

import threading
from functools import lru_cache

from voxseal_biometrics import audio
from voxseal_biometrics.liveness.single_speaker import embed_one_speaker
from voxseal_biometrics.model import Model, Vector
from voxseal_node.clock import Clock
from voxseal_node.network import Network
from voxseal_node.protocol.committee import Committee
from voxseal_node.protocol.probes import Channel
from voxseal_node.protocol.wire import Address

_CHANNEL_SECONDS = 3600


class Probes:
    def __init__(self, network: Network, verifier: Address, clock: Clock, model: Model) -> None:
        self._network = network
        self._verifier = verifier
        self._clock = clock
        self._model = model
        # More at once would finish no sooner, and would starve the thread that refuses an overload.
        self._cores = threading.Semaphore(model.workers)
        self._channels = lru_cache(maxsize=16)(self._open_channels)

    def extract(self, file: bytes, channel: int | None) -> tuple[audio.Samples, Vector]:
        """The decoded recording and its probe. Raises AudioError if it is unusable, or has a second speaker."""
        with self._cores:
            samples = audio.load(file, channel=channel)
            return samples, embed_one_speaker(self._model, samples)

    def channels(self, committee: Committee) -> list[Channel]:
        """One to each keeper, replaced every hour."""
        return self._channels(committee.id, self._clock() // _CHANNEL_SECONDS)

    def _open_channels(self, committee: int, _period: int) -> list[Channel]:
        return [Channel.open(member, self._verifier) for member in self._network.committee(committee).members]
