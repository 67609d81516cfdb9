"""Stages that describe speech frame by frame, by name."""

from biometrics.systems.features.bottleneck import Bottleneck
from biometrics.systems.features.cepstra import Bfcc, Cochleagram, Gfcc, InvertedMfcc, Lfcc, LogMel, Mfcc
from biometrics.systems.features.deltas import Deltas
from biometrics.systems.features.descriptors import SpectralDescriptors
from biometrics.systems.features.emd import Emd
from biometrics.systems.features.fmllr import Fmllr
from biometrics.systems.features.plp import Plp, RastaPlp
from biometrics.systems.features.pncc import Pncc
from biometrics.systems.features.prediction import Lpc, Lpcc, LpcResidual
from biometrics.systems.features.prosody import Prosody
from biometrics.systems.features.wavelets import Dwt, WaveletPackets
from biometrics.systems.parts import Part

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
