"""A keeper's place on one committee."""

from voxseal_node.protocol.committee import Committee
from voxseal_node.protocol.sealing import KeeperKeys
from voxseal_node.protocol.signing import Domain, Key


class Seat:
    def __init__(self, committee: Committee, key: Key, keys: KeeperKeys, domain: Domain) -> None:
        """Raises NotAuthorisedError if this keeper is not on the committee."""
        self.committee = committee
        self.index = committee.index_of(key.address)
        self.key = key
        self.keys = keys
        self.domain = domain
