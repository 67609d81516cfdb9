"""Back ends that compare embeddings, by name."""

from voxseal_biometrics.training.components import Component
from voxseal_biometrics.training.scoring.inner_product import Cosine, Lda, Pca
from voxseal_biometrics.training.scoring.nonlinear import AsNorm, PairNetwork
from voxseal_biometrics.training.scoring.plda import Plda

METHODS: dict[str, type[Component]] = {
    "cosine": Cosine,
    "pca": Pca,
    "lda": Lda,
    "plda": Plda,
    "neural": PairNetwork,
    "cohort": AsNorm,
}
