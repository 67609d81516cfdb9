"""The speaker encoders, by name. Only `Encoder.network` needs torch."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from voxseal_biometrics.downloads import Source, WebFile, WheelFile
from voxseal_biometrics.encoders.state_dicts import read_state_dict
from voxseal_biometrics.pack import Tensors
from voxseal_biometrics.settings import HubSettings

if TYPE_CHECKING:
    from voxseal_biometrics.encoders.network import Network


@dataclass(frozen=True)
class Encoder:
    """One of `architectures`, run by the torch class `class_name` in NAME.py or written by NAME_graph.py."""

    name: str
    class_name: str
    published: Callable[[], Source]
    """Where its makers publish their checkpoint."""

    def network(self, checkpoint: Path) -> "Network":
        architecture: type[Network] = getattr(import_module(f"{__name__}.{self.name}"), self.class_name)
        return architecture.from_checkpoint(checkpoint)

    def write_graph(self, checkpoint: Path, activations: Tensors, path: Path) -> None:
        import_module(f"{__name__}.{self.name}_graph").write(read_state_dict(checkpoint), activations, path)


def _campplus() -> Source:
    model = f"{HubSettings().modelscope.rstrip('/')}/models/iic/speech_campplus_sv_zh_en_16k-common_advanced"
    sha256 = "92f29b94e6948786a26778c9e302525d185bb08c8b9f5252ed98776902840199"
    return WebFile(f"{model}/resolve/v1.0.0/campplus_cn_en_common.pt", sha256)


def _ge2e() -> Source:
    sha256 = "39373b86598fa3da9fcddee6142382efe09777e8d37dc9c0561f41f0070f134e"
    return WheelFile("resemblyzer==0.1.4", "resemblyzer/pretrained.pt", sha256)


ENCODERS = {
    "campplus": Encoder("campplus", "CamPlusPlus", _campplus),
    "ge2e": Encoder("ge2e", "Ge2e", _ge2e),
}
