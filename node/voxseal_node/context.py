"""What every node opens at start-up. Only the code that assembles a node sees it; each part gets what it needs."""

from pathlib import Path

from voxseal_node.chain.access import AccessControl
from voxseal_node.chain.accounts import refuse_development_key
from voxseal_node.chain.finality import Finality
from voxseal_node.chain.ledger import Ledger
from voxseal_node.chain.sender import Sender
from voxseal_node.clock import Clock
from voxseal_node.failures import Failures
from voxseal_node.folder import NodeSettings
from voxseal_node.network import Network
from voxseal_node.storage import quota


class NodeContext:
    def __init__(
        self, folder: Path, settings: NodeSettings, schema: str, network: Network, clock: Clock
    ) -> None:
        self.network = network
        self.domain = network.domain
        self.clock = clock
        self.key = settings.key
        self.address = self.key.address
        refuse_development_key(self.address, network.chain_id)
        self.ledger = Ledger.of(network, settings.rpc)
        self.access = AccessControl(self.ledger, network, clock)
        self.finality = Finality(self.ledger, clock)
        self.database = settings.open_database(folder, schema)
        self.database.migrate()
        self.sender = Sender(self.ledger.rpc, self.key, self.database, clock)

    def require_ready(self) -> None:
        with self.database.connection() as connection:
            connection.read_cursor("sender")
        self.access.require_fresh_head()

    def poll(self) -> None:
        """Every node's first job, so that the others delete by a recent `finality`."""
        with Failures() as failures:
            with failures.deferred():
                self.sender.poll()
            self.finality.refresh()
            with self.database.connection() as connection:
                quota.forget_past(connection, self.finality.time)

    def close(self) -> None:
        self.database.close()
        self.ledger.close()
