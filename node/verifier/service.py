"""A verifier, assembled from its folder and a model."""

from collections.abc import Callable
from pathlib import Path

from biometrics.errors import InputError
from biometrics.liveness.phrase import PhraseCheck
from biometrics.model import Model
from node import endpoints
from node.chain.models import require_network_model
from node.clock import Clock, system_clock
from node.folder import VerifierSettings
from node.network import Network
from node.serving.api import Api
from node.serving.failures import Failures
from node.serving.metrics import Metrics
from node.station import Station
from node.verifier.challenges import Challenges, DrawDigits, random_digits
from node.verifier.listening import Listener
from node.verifier.offerings import Offerings
from node.verifier.recordings import Recordings
from node.verifier.relay import Relay
from node.verifier.rounds import Rounds
from node.verifier.searching import Searcher
from node.verifier.wallets import serve_wallets
from node.verifier.witness import Witness

MAX_REQUEST_BYTES = 48 * 2**20


class Verifier:
    def __init__(
        self,
        folder: Path,
        settings: VerifierSettings,
        network: Network,
        model: Model,
        phrases: PhraseCheck,
        clock: Clock = system_clock,
        draw: DrawDigits = random_digits,
    ) -> None:
        if settings.key.address not in (card.address for card in network.verifiers):
            raise InputError("this verifier is not in the network file; give its card to the administrator")
        require_network_model(model, network)
        self.station = station = Station(folder, settings, "verifier", network, clock)
        self.metrics = Metrics()
        self.rounds = Rounds(network, max_checks=2 * settings.max_requests)
        self.challenges = challenges = Challenges(station, settings, draw)
        recordings = Recordings(station)
        listener = Listener(station, model, phrases, challenges, recordings, self.rounds, self.metrics)
        searcher = Searcher(station, listener, self.rounds, self.metrics, settings.drained_committees)
        witness = Witness(station, model, recordings, self.rounds.keepers, settings.relays_per_hour)
        relay = Relay(station, settings, listener)

        failures = Failures("/v1/", settings.failures_per_minute, clock)
        api = Api(
            "Voxseal verifier",
            self._ready,
            self.metrics,
            failures=failures,
            max_bytes=MAX_REQUEST_BYTES,
            max_requests=settings.max_requests,
        )
        api.serve(endpoints.VERIFY, listener.verify)
        api.serve_client(endpoints.CHALLENGE, challenges.issue)
        api.serve_client(endpoints.WITNESS, witness.deal)
        api.serve_client(endpoints.RELAY_ENROLL, relay.enroll)
        api.serve_client(endpoints.RELAY_GRANT, relay.grant)
        api.serve_client(endpoints.RELAY_APPOINT, relay.appoint)
        api.serve(endpoints.RELAY_REVOKE, relay.revoke)
        api.serve(endpoints.RELAY_ERASE, relay.erase)
        serve_wallets(api.app, network)
        self.app = api.app
        self.offerings = Offerings(api, station, settings, challenges, listener, searcher, witness, relay)
        self.chores: list[Callable[[], object]] = [
            station.tend,
            challenges.forget_expired,
            recordings.follow_erasures,
            *self.offerings.chores,
        ]

    def close(self) -> None:
        self.rounds.close()
        self.offerings.custodian.client.close()
        self.station.close()

    def _ready(self) -> endpoints.Ready:
        self.station.require_ready()
        return endpoints.Ready(address=self.station.address)
