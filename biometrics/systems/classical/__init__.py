"""Methods by name."""

from biometrics.systems.classical.classifiers import Forest, NaiveBayes, NearestNeighbours, Perceptron, Tree
from biometrics.systems.classical.dnn_ivector import DnnIVector
from biometrics.systems.classical.dtw import TimeWarping
from biometrics.systems.classical.gmm import Gmm, GmmUbm
from biometrics.systems.classical.hmm import HiddenMarkov
from biometrics.systems.classical.ivector import IVector
from biometrics.systems.classical.segments import Segments
from biometrics.systems.classical.supervector import Supervector
from biometrics.systems.classical.svm import SupportVectors
from biometrics.systems.classical.vq import VectorQuantiser
from biometrics.systems.parts import Part

METHODS: dict[str, type[Part]] = {
    "segments": Segments,
    "supervector": Supervector,
    "ivector": IVector,
    "dnn-ivector": DnnIVector,
    "vq": VectorQuantiser,
    "dtw": TimeWarping,
    "hmm": HiddenMarkov,
    "gmm": Gmm,
    "gmm-ubm": GmmUbm,
    "svm": SupportVectors,
    "knn": NearestNeighbours,
    "tree": Tree,
    "forest": Forest,
    "naive-bayes": NaiveBayes,
    "mlp": Perceptron,
}
