"""The embedded chain's spare account, which has ether, for whoever plays a licensor or another payer."""

from node import folder
from node.embedded.home import EmbeddedHome
from node.folder import VerifierSettings
from node.protocol.sealing import derive
from node.protocol.signing import Key


def spare_key(verifier: VerifierSettings) -> Key:
    """One operator holds every key of this network, so this one needs no secret of its own."""
    return Key(derive(verifier.secret, "spare account"))


def spare_key_in(home: EmbeddedHome) -> Key:
    return spare_key(folder.read(home.folder / "verifier", VerifierSettings))
