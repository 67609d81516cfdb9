"""Stages that clean, cut or normalise, by name."""

from voxseal_biometrics.training.parts import Part
from voxseal_biometrics.training.preprocessing.detection import EndPoints, EnergyDetection
from voxseal_biometrics.training.preprocessing.emphasis import PreEmphasis
from voxseal_biometrics.training.preprocessing.framing import Framing
from voxseal_biometrics.training.preprocessing.normalisation import (
    CepstralNormalisation,
    EnergyNormalisation,
    Standardisation,
)
from voxseal_biometrics.training.preprocessing.rls import RlsFilter
from voxseal_biometrics.training.preprocessing.smoothing import MedianFilter, SavitzkyGolay
from voxseal_biometrics.training.preprocessing.subtraction import SpectralSubtraction
from voxseal_biometrics.training.preprocessing.wavelet_denoising import WaveletDenoising

METHODS: dict[str, type[Part]] = {
    "energy-detection": EnergyDetection,
    "end-points": EndPoints,
    "pre-emphasis": PreEmphasis,
    "framing": Framing,
    "energy-normalisation": EnergyNormalisation,
    "cepstral-normalisation": CepstralNormalisation,
    "standardisation": Standardisation,
    "spectral-subtraction": SpectralSubtraction,
    "wavelet-denoising": WaveletDenoising,
    "median-filter": MedianFilter,
    "savitzky-golay": SavitzkyGolay,
    "rls-filter": RlsFilter,
}
