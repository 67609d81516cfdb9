"""Methods by name."""

from voxseal_biometrics.training.parts import Part
from voxseal_biometrics.training.scoring.cohort import Cohort
from voxseal_biometrics.training.scoring.cosine import Cosine
from voxseal_biometrics.training.scoring.lda import Lda
from voxseal_biometrics.training.scoring.pair_network import PairNetwork
from voxseal_biometrics.training.scoring.pca import Pca
from voxseal_biometrics.training.scoring.plda import Plda

METHODS: dict[str, type[Part]] = {
    "cosine": Cosine,
    "pca": Pca,
    "lda": Lda,
    "plda": Plda,
    "neural": PairNetwork,
    "cohort": Cohort,
}
