"""Methods by name."""

from biometrics.systems.parts import Part
from biometrics.systems.scoring.cohort import Cohort
from biometrics.systems.scoring.cosine import Cosine
from biometrics.systems.scoring.lda import Lda
from biometrics.systems.scoring.pair_network import PairNetwork
from biometrics.systems.scoring.pca import Pca
from biometrics.systems.scoring.plda import Plda

METHODS: dict[str, type[Part]] = {
    "cosine": Cosine,
    "pca": Pca,
    "lda": Lda,
    "plda": Plda,
    "neural": PairNetwork,
    "cohort": Cohort,
}
