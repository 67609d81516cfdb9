"""Stages that clean, cut or normalise, by name."""

from biometrics.systems.parts import Part
from biometrics.systems.preprocessing.detection import EndPoints, EnergyDetection
from biometrics.systems.preprocessing.emphasis import PreEmphasis
from biometrics.systems.preprocessing.framing import Framing
from biometrics.systems.preprocessing.normalisation import (
    CepstralNormalisation,
    EnergyNormalisation,
    Standardisation,
)
from biometrics.systems.preprocessing.rls import RlsFilter
from biometrics.systems.preprocessing.smoothing import MedianFilter, SavitzkyGolay
from biometrics.systems.preprocessing.subtraction import SpectralSubtraction
from biometrics.systems.preprocessing.wavelet_denoising import WaveletDenoising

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
