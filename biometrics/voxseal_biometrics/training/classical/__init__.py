"""Classical encoders and back ends, by name."""

from voxseal_biometrics.training.classical.classifiers import (
    DecisionTree,
    Mlp,
    NaiveBayes,
    NearestNeighbours,
    RandomForest,
    Svm,
)
from voxseal_biometrics.training.classical.frames import MeanStd, PassThrough, SegmentMeanStd
from voxseal_biometrics.training.classical.gmm import Gmm, GmmUbm, Supervector
from voxseal_biometrics.training.classical.ivector import DnnIVector, IVector
from voxseal_biometrics.training.classical.sequences import Dtw, Hmm
from voxseal_biometrics.training.classical.vq import VectorQuantiser
from voxseal_biometrics.training.components import Component

METHODS: dict[str, type[Component]] = {
    "statistics": MeanStd,
    "frames": PassThrough,
    "segments": SegmentMeanStd,
    "supervector": Supervector,
    "ivector": IVector,
    "dnn-ivector": DnnIVector,
    "vq": VectorQuantiser,
    "dtw": Dtw,
    "hmm": Hmm,
    "gmm": Gmm,
    "gmm-ubm": GmmUbm,
    "svm": Svm,
    "knn": NearestNeighbours,
    "tree": DecisionTree,
    "forest": RandomForest,
    "naive-bayes": NaiveBayes,
    "mlp": Mlp,
}
