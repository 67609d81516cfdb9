"""Methods by name."""

from voxseal_biometrics.training.classical.classifiers import (
    Forest,
    NaiveBayes,
    NearestNeighbours,
    Perceptron,
    Tree,
)
from voxseal_biometrics.training.classical.dnn_ivector import DnnIVector
from voxseal_biometrics.training.classical.dtw import TimeWarping
from voxseal_biometrics.training.classical.gmm import Gmm, GmmUbm
from voxseal_biometrics.training.classical.hmm import HiddenMarkov
from voxseal_biometrics.training.classical.ivector import IVector
from voxseal_biometrics.training.classical.segments import Segments
from voxseal_biometrics.training.classical.supervector import Supervector
from voxseal_biometrics.training.classical.svm import SupportVectors
from voxseal_biometrics.training.classical.vq import VectorQuantiser
from voxseal_biometrics.training.parts import Part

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
