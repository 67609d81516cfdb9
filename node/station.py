"""What every node has: an account, a database, a clock and a view of the chain."""

from pathlib import Path

from node import quota
from node.chain.accounts import refuse_development_key
from node.chain.ledger import Ledger, require_fresh
from node.chain.sender import Sender
from node.clock import Clock
from node.folder import NodeSettings
from node.network import Network
from node.protocol.consent import SCOPE_VERIFY, Access
from node.protocol.searches import SearchAccess
from node.protocol.wire import Address, Hash


class Station:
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
        self.database = settings.open_database(folder, schema)
        self.database.migrate()
        self.sender = Sender(self.ledger.rpc, self.key, self.database, clock)

    def access(self, enrollment: Hash, verifier: Address, scope: int = SCOPE_VERIFY) -> Access:
        """Never cached, so a revocation counts from the block that it is in."""
        access = self.ledger.access(enrollment, verifier, scope)
        require_fresh(access.time, self.clock(), self.network)
        return access

    def search_access(self, verifier: Address) -> SearchAccess:
        access = self.ledger.search_access(verifier, self.network.model.id)
        require_fresh(access.time, self.clock(), self.network)
        return access

    def require_ready(self) -> None:
        with self.database.connection() as connection:
            connection.mark("sender")
        require_fresh(self.ledger.rpc.block("latest").time, self.clock(), self.network)

    def tend(self) -> None:
        self.sender.tend()
        with self.database.connection() as connection:
            quota.forget_past(connection, self.clock())

    def close(self) -> None:
        self.database.close()
        self.ledger.rpc.close()
