"""Stages that clean, cut or normalise, by name."""

from voxseal_biometrics.training.components import Component
from voxseal_biometrics.training.preprocessing.denoising import (
    MedianFilter,
    RlsFilter,
    SavitzkyGolay,
    SpectralSubtraction,
    WaveletDenoising,
)
from voxseal_biometrics.training.preprocessing.framing import Framing, PreEmphasis
from voxseal_biometrics.training.preprocessing.normalisation import (
    CepstralNormalisation,
    EnergyNormalisation,
    Standardisation,
)
from voxseal_biometrics.training.preprocessing.vad import EndPointDetector, EnergyVad

METHODS: dict[str, type[Component]] = {
    "energy-detection": EnergyVad,
    "end-points": EndPointDetector,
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
