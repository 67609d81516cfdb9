"""Feature extraction stages, by name."""

from voxseal_biometrics.training.components import Component
from voxseal_biometrics.training.features.cepstra import (
    Bfcc,
    Cochleagram,
    Deltas,
    Gfcc,
    InvertedMfcc,
    Lfcc,
    LogMel,
    Mfcc,
    Pncc,
)
from voxseal_biometrics.training.features.decompositions import Dwt, Emd, WaveletPackets
from voxseal_biometrics.training.features.descriptors import Prosody, SpectralDescriptors
from voxseal_biometrics.training.features.learned import Bottleneck, Fmllr
from voxseal_biometrics.training.features.linear_prediction import Lpc, Lpcc, LpcResidual, Plp, RastaPlp

METHODS: dict[str, type[Component]] = {
    "log-mel": LogMel,
    "mfcc": Mfcc,
    "deltas": Deltas,
    "lfcc": Lfcc,
    "inverted-mfcc": InvertedMfcc,
    "bfcc": Bfcc,
    "cochleagram": Cochleagram,
    "gfcc": Gfcc,
    "pncc": Pncc,
    "lpc": Lpc,
    "lpc-residual": LpcResidual,
    "lpcc": Lpcc,
    "plp": Plp,
    "rasta-plp": RastaPlp,
    "dwt": Dwt,
    "wavelet-packets": WaveletPackets,
    "emd": Emd,
    "prosody": Prosody,
    "spectral-descriptors": SpectralDescriptors,
    "bottleneck": Bottleneck,
    "fmllr": Fmllr,
}
