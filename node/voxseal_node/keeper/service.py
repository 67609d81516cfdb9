"""A keeper, assembled from its folder."""

from pathlib import Path

from starlette.middleware.cors import CORSMiddleware

from voxseal_errors import InputError
from voxseal_node.clock import Clock, system_clock
from voxseal_node.context import NodeContext
from voxseal_node.folder import KeeperSettings
from voxseal_node.keeper.checks import Checks
from voxseal_node.keeper.custody import Custody
from voxseal_node.keeper.galleries import Galleries
from voxseal_node.keeper.log import ReceiptLog
from voxseal_node.keeper.searches import Searches
from voxseal_node.keeper.sweep import Sweeper
from voxseal_node.keeper.vault import Vault
from voxseal_node.keeper.withdrawals import Withdrawals
from voxseal_node.network import Network
from voxseal_node.protocol.committee import Member
from voxseal_node.protocol.sealing import KeeperKeys
from voxseal_node.protocol.searches import MAX_ANSWER_BYTES
from voxseal_node.storage.blocks import BlockStore
from voxseal_node.transport import endpoints
from voxseal_node.transport.api import Api
from voxseal_node.transport.metrics import Metrics
from voxseal_node.transport.service import Jobs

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
        self.context = context = NodeContext(folder, settings, "keeper", network, clock)
        self.blocks = blocks
        self.vault = Vault(folder)
        self.vault.database.migrate()
        self.metrics = Metrics()
        custody = Custody(context, keys, self.vault, blocks, settings.deposits_per_hour)
        checks = Checks(context, keys, custody, self.metrics)
        sweeper = Sweeper(context, self.vault, blocks)
        self.galleries = galleries = Galleries(
            context, self.vault, {committee.id for committee in committees}
        )
        searches = Searches(context, keys, galleries, self.metrics)
        withdrawals = Withdrawals(context, sweeper, galleries)
        self.log = log = ReceiptLog(context)
        sweeper.reconcile_vault()
        self.jobs: Jobs = {
            "tend": context.poll,
            "sweep": sweeper.sweep,
            "anchor": log.anchor,
            "keep_up": galleries.keep_up,
        }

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
        self.context.close()
        self.vault.database.close()

    def _ready(self) -> endpoints.Ready:
        self.context.require_ready()
        self.blocks.ping()
        return endpoints.Ready(address=self.context.address)
