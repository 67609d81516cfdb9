"""Voice identity with no voiceprint database."""

from importlib import import_module
from typing import TYPE_CHECKING

from biometrics.errors import AudioError, InputError, NotAuthorisedError, UnavailableError, VoxsealError

if TYPE_CHECKING:
    from biometrics.diarization.diarize import diarize
    from biometrics.evaluation.scoring import evaluate
    from biometrics.model import Model, load_model
    from biometrics.systems.job import train
    from biometrics.systems.stored import load_system
    from node.errors import ChallengeError
    from node.holder.signers import Signer
    from voxseal.embedded import embedded_network
    from voxseal.identifying import identify
    from voxseal.licensing import adopt_model, open_licensee, open_licensor, open_market, stock_in
    from voxseal.receipts import check_receipts
    from voxseal.wallet import Wallet

__all__ = [
    "AudioError",
    "ChallengeError",
    "InputError",
    "Model",
    "NotAuthorisedError",
    "Signer",
    "UnavailableError",
    "VoxsealError",
    "Wallet",
    "adopt_model",
    "check_receipts",
    "diarize",
    "embedded_network",
    "evaluate",
    "identify",
    "load_model",
    "load_system",
    "open_licensee",
    "open_licensor",
    "open_market",
    "stock_in",
    "train",
]

# Imported on first use, so that `voxseal --help` loads none of them.
_MODULES = {
    "ChallengeError": "node.errors",
    "Model": "biometrics.model",
    "Signer": "node.holder.signers",
    "Wallet": "voxseal.wallet",
    "adopt_model": "voxseal.licensing",
    "check_receipts": "voxseal.receipts",
    "diarize": "biometrics.diarization.diarize",
    "embedded_network": "voxseal.embedded",
    "evaluate": "biometrics.evaluation.scoring",
    "identify": "voxseal.identifying",
    "load_model": "biometrics.model",
    "load_system": "biometrics.systems.stored",
    "open_licensee": "voxseal.licensing",
    "open_licensor": "voxseal.licensing",
    "open_market": "voxseal.licensing",
    "stock_in": "voxseal.licensing",
    "train": "biometrics.systems.job",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'voxseal' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
