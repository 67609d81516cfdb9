"""A keeper, assembled from its folder."""

from collections.abc import Callable
from pathlib import Path

from starlette.middleware.cors import CORSMiddleware

from biometrics.errors import InputError
from node import endpoints
from node.blocks import BlockStore
from node.clock import Clock, system_clock
from node.folder import KeeperSettings
from node.keeper.checks import Checks
from node.keeper.custody import Custody
from node.keeper.galleries import Galleries
from node.keeper.log import ReceiptLog
from node.keeper.searches import Searches
from node.keeper.sweep import Sweeper
from node.keeper.vault import Vault
from node.keeper.withdrawals import Withdrawals
from node.network import Network
from node.protocol.committee import Member
from node.protocol.sealing import KeeperKeys
from node.protocol.searches import MAX_ANSWER_BYTES
from node.serving.api import Api
from node.serving.metrics import Metrics
from node.station import Station

MAX_REQUEST_BYTES = 64 * 1024


class Keeper:
    def __init__(
        self,
        folder: Path,
        settings: KeeperSettings,
        network: Network,
        blocks: BlockStore,
        clock: Clock = system_clock,
    ) -> None:
        self.keys = keys = KeeperKeys(settings.secret)
        member = Member(address=settings.key.address, keys=keys.public)
        committees = [committee for committee in network.committees if member in committee.members]
        if not committees:
            raise InputError("this keeper is not in the network file; give its card to the administrator")
        self.station = station = Station(folder, settings, "keeper", network, clock)
        self.blocks = blocks
        self.vault = Vault(folder)
        self.vault.database.migrate()
        self.metrics = Metrics()
        custody = Custody(station, keys, self.vault, blocks, settings.deposits_per_hour)
        checks = Checks(station, keys, custody, self.metrics)
        sweeper = Sweeper(station, self.vault, blocks)
        self.galleries = galleries = Galleries(
            station, self.vault, {committee.id for committee in committees}
        )
        searches = Searches(station, keys, galleries, self.metrics)
        withdrawals = Withdrawals(station, sweeper, galleries)
        self.log = log = ReceiptLog(station)
        sweeper.reconcile_vault()
        self.chores: list[Callable[[], object]] = [station.tend, sweeper.sweep, log.anchor, galleries.keep_up]

        scans = max(len(committee.members) for committee in committees) * MAX_ANSWER_BYTES * 4 // 3
        bulky = {endpoints.MATCH.path: MAX_REQUEST_BYTES + scans}
        # Refusals are not limited, or a stranger could get a verifier shut out by failing through it.
        api = Api(
            "Voxseal keeper",
            self._ready,
            self.metrics,
            failures=None,
            bulky=bulky,
            max_bytes=MAX_REQUEST_BYTES,
            max_requests=settings.max_requests,
        )
        api.serve(endpoints.FIRST_ROUND, checks.first_round)
        api.serve(endpoints.SECOND_ROUND, checks.second_round)
        api.serve(endpoints.SETTLE, checks.settle)
        api.serve(endpoints.SCAN, searches.scan)
        api.serve(endpoints.MATCH, searches.decide)
        api.serve_client(endpoints.DEPOSIT, custody.deposit)
        api.serve(endpoints.FILE_MANIFEST, custody.file_manifest)
        api.serve(endpoints.REVOKE, withdrawals.revoke)
        api.serve(endpoints.ERASE, withdrawals.erase)
        api.serve(endpoints.READ_RECEIPTS, log.read_receipts)
        self.app = api.app
        # Wallets in browsers call keepers directly. Every request is signed and none uses a cookie.
        self.app.add_middleware(CORSMiddleware, allow_origins=["*"], allow_methods=["POST"], max_age=86_400)

    def close(self) -> None:
        self.station.close()
        self.vault.database.close()

    def _ready(self) -> endpoints.Ready:
        self.station.require_ready()
        self.blocks.ping()
        return endpoints.Ready(address=self.station.address)
