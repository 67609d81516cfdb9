"""The committees on which this keeper sits."""

from dataclasses import dataclass

from voxseal_node.network import Network
from voxseal_node.protocol.sealing import KeeperKeys
from voxseal_node.protocol.seat import Seat
from voxseal_node.protocol.signing import Key


@dataclass
class Seats:
    network: Network
    key: Key
    keys: KeeperKeys

    def on(self, committee: int) -> Seat:
        return Seat(self.network.committee(committee), self.key, self.keys, self.network.domain)
