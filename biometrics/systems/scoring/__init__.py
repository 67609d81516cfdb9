"""Methods by name."""

from biometrics.systems.parts import Part
from biometrics.systems.scoring.cosine import Cosine
from biometrics.systems.scoring.lda import Lda

METHODS: dict[str, type[Part]] = {"cosine": Cosine, "lda": Lda}
