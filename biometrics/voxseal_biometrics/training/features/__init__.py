"""Stages that describe speech frame by frame, by name."""

from voxseal_biometrics.training.features.bottleneck import Bottleneck
from voxseal_biometrics.training.features.cepstra import (
    Bfcc,
    Cochleagram,
    Gfcc,
    InvertedMfcc,
    Lfcc,
    LogMel,
    Mfcc,
)
from voxseal_biometrics.training.features.deltas import Deltas
from voxseal_biometrics.training.features.descriptors import SpectralDescriptors
from voxseal_biometrics.training.features.emd import Emd
from voxseal_biometrics.training.features.fmllr import Fmllr
from voxseal_biometrics.training.features.plp import Plp, RastaPlp
from voxseal_biometrics.training.features.pncc import Pncc
from voxseal_biometrics.training.features.prediction import Lpc, Lpcc, LpcResidual
from voxseal_biometrics.training.features.prosody import Prosody
from voxseal_biometrics.training.features.wavelets import Dwt, WaveletPackets
from voxseal_biometrics.training.parts import Part

METHODS: dict[str, type[Part]] = {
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
