"""scikit-learn's general classifiers as back ends. A score is the mean vote of a probe's rows."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier
from torch import Tensor

from voxseal_biometrics.training.classical.background import AgainstBackground
from voxseal_biometrics.training.classical.mixture import stopping_early
from voxseal_biometrics.training.classical.rows import Rows
from voxseal_biometrics.training.classical.scale import Scale
from voxseal_biometrics.training.parts import Scores
from voxseal_biometrics.training.preprocessing.checks import within
from voxseal_biometrics.training.run import Run
from voxseal_errors import InputError

Estimator = Any


class Classifier(AgainstBackground):
    def __init__(self, inputs: int, *, background: int = 1000) -> None:
        super().__init__(inputs, background=background)
        self.scale = Scale(inputs)

    @abstractmethod
    def untrained(self) -> Estimator: ...

    def vote(self, estimator: Estimator, rows: Tensor) -> NDArray[np.float64]:
        """For the person, from each row."""
        return np.asarray(estimator.predict_proba(rows.numpy())[:, 1])

    def fit(self, encodings: Sequence[Tensor], speakers: Sequence[str], run: Run) -> None:
        super().fit(encodings, speakers, run)
        self.scale.fit(self.background)

    def enroll(self, encodings: Sequence[Tensor]) -> Estimator:
        rows, own = self.examples(encodings)
        with stopping_early():
            return self.untrained().fit(self.scale(rows).numpy(), own)

    def score(self, templates: Sequence[Estimator], probes: Sequence[Tensor]) -> Scores:
        rows = Rows([self.scale(probe) for probe in probes])
        return np.array([rows.mean(partial(self.vote, estimator)) for estimator in templates])


class NearestNeighbours(Classifier):
    def __init__(self, inputs: int, *, background: int = 1000, neighbours: int = 15) -> None:
        super().__init__(inputs, background=background)
        within("neighbours", neighbours, 1, 1000)
        self.neighbours = neighbours

    def untrained(self) -> Estimator:
        if self.neighbours > len(self.background):
            raise InputError(
                "there are more neighbours than background examples; ask for fewer or give more speech"
            )
        return KNeighborsClassifier(self.neighbours, algorithm="brute")


class Tree(Classifier):
    def __init__(self, inputs: int, *, background: int = 1000, leaf: int = 5) -> None:
        super().__init__(inputs, background=background)
        within("leaf", leaf, 1, 1000)
        self.leaf = leaf

    def untrained(self) -> Estimator:
        return DecisionTreeClassifier(
            criterion="entropy", min_samples_leaf=self.leaf, class_weight="balanced", random_state=0
        )


class Forest(Classifier):
    def __init__(self, inputs: int, *, background: int = 1000, trees: int = 30) -> None:
        super().__init__(inputs, background=background)
        within("trees", trees, 1, 1000)
        self.trees = trees

    def untrained(self) -> Estimator:
        return RandomForestClassifier(
            self.trees, criterion="entropy", class_weight="balanced", random_state=0
        )


class NaiveBayes(Classifier):
    def untrained(self) -> Estimator:
        # One session understates how a voice varies, so every variance gains a share of the background's.
        return GaussianNB(priors=[0.5, 0.5], var_smoothing=0.3)

    def vote(self, estimator: Estimator, rows: Tensor) -> NDArray[np.float64]:
        """The log odds, since the probabilities round to 0 or 1."""
        others, person = estimator.predict_joint_log_proba(rows.numpy()).T
        return np.asarray(person - others)


class Perceptron(Classifier):
    def __init__(self, inputs: int, *, background: int = 1000, hidden: int = 32) -> None:
        super().__init__(inputs, background=background)
        within("hidden", hidden, 1, 4096)
        self.hidden = hidden

    def untrained(self) -> Estimator:
        return MLPClassifier((self.hidden,), solver="lbfgs", alpha=1, max_iter=40, random_state=0)
