"""The embedded chain's spare account, which has ether, for whoever plays a licensor or another payer."""

from voxseal_node import folder
from voxseal_node.embedded.home import EmbeddedHome
from voxseal_node.folder import VerifierSettings
from voxseal_node.protocol.sealing import derive
from voxseal_node.protocol.signing import Key


def spare_key(verifier: VerifierSettings) -> Key:
    """One operator holds every key of this network, so this one needs no secret of its own."""
    return Key(derive(verifier.secret, "spare account"))


def spare_key_in(home: EmbeddedHome) -> Key:
    return spare_key(folder.read(home.folder / "verifier", VerifierSettings))
