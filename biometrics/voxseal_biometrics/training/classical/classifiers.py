"""Back ends that train a classifier at each enrollment: the speaker against a background set.

They work for speakers who were not in the training data. A probe's score is the mean over its vectors.
"""

from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from torch import Tensor

from voxseal_biometrics.training.classical.frames import FrameBatch, subsample
from voxseal_biometrics.training.classical.gmm import ignore_convergence_warnings
from voxseal_biometrics.training.components import BackEnd, RunConfig, Scores, check_range
from voxseal_biometrics.training.preprocessing.normalisation import StandardScaler
from voxseal_biometrics.training.serialisation import register_resizable_buffer
from voxseal_errors import InputError

Hyperplane = tuple[Tensor, float]
"""A normal and an offset."""
Estimator = Any


class OneVsBackground(BackEnd):
    """Keeps a sample of other speakers' encodings. Each vector, or each row of a matrix, is one example."""

    unservable = "trains a classifier for each person, and a pack's template is only a mean of vectors"
    background: Tensor

    def __init__(self, inputs: int, *, background: int = 1000) -> None:
        super().__init__(inputs)
        check_range("background", background, 1, 10_000)
        self.clips = background
        register_resizable_buffer(self, "background", inputs)

    def fit(self, encodings: Sequence[Tensor], speakers: Sequence[str], run: RunConfig) -> None:
        self.background = subsample(torch.vstack(list(encodings)), self.clips, run.seed)

    def examples(self, encodings: Sequence[Tensor]) -> tuple[Tensor, NDArray[np.bool_]]:
        """The background's examples and then the speaker's, with a mask of the speaker's."""
        examples = torch.vstack([self.background, *encodings])
        return examples, np.arange(len(examples)) >= len(self.background)


class Svm(OneVsBackground):
    """A linear SVM. Nothing is rescaled, since the inner product of two supervectors is already the right kernel."""

    def __init__(self, inputs: int, *, background: int = 500, cost: float = 100) -> None:
        super().__init__(inputs, background=background)
        check_range("cost", cost, 0.001, 1_000_000)
        self.cost = cost

    def enroll(self, encodings: Sequence[Tensor]) -> Hyperplane:
        examples, is_target = self.examples(encodings)
        # One matrix product is many times faster than libsvm's own kernel on vectors this long.
        svm = SVC(C=self.cost, kernel="precomputed").fit((examples @ examples.T).numpy(), is_target)
        normal = torch.tensor(svm.dual_coef_[0]).float() @ examples[svm.support_]
        return normal, float(svm.intercept_[0])

    def score(self, templates: Sequence[Hyperplane], probes: Sequence[Tensor]) -> Scores:
        vectors = torch.stack([probe.reshape(-1, probe.shape[-1]).mean(0) for probe in probes])
        return np.array([(vectors @ normal).double().numpy() + offset for normal, offset in templates])


class Classifier(OneVsBackground):
    """A scikit-learn classifier on standardised examples."""

    def __init__(self, inputs: int, *, background: int = 1000) -> None:
        super().__init__(inputs, background=background)
        self.scale = StandardScaler(inputs)

    @abstractmethod
    def make_estimator(self) -> Estimator: ...

    def example_scores(self, estimator: Estimator, examples: Tensor) -> NDArray[np.float64]:
        """The probability that each example is the enrolled speaker's."""
        return np.asarray(estimator.predict_proba(examples.numpy())[:, 1])

    def fit(self, encodings: Sequence[Tensor], speakers: Sequence[str], run: RunConfig) -> None:
        super().fit(encodings, speakers, run)
        self.scale.fit(self.background)

    def enroll(self, encodings: Sequence[Tensor]) -> Estimator:
        examples, is_target = self.examples(encodings)
        with ignore_convergence_warnings():
            return self.make_estimator().fit(self.scale(examples).numpy(), is_target)

    def score(self, templates: Sequence[Estimator], probes: Sequence[Tensor]) -> Scores:
        examples = FrameBatch([self.scale(probe) for probe in probes])
        return np.array([examples.mean(partial(self.example_scores, estimator)) for estimator in templates])


class NearestNeighbours(Classifier):
    def __init__(self, inputs: int, *, background: int = 1000, neighbours: int = 15) -> None:
        super().__init__(inputs, background=background)
        check_range("neighbours", neighbours, 1, 1000)
        self.neighbours = neighbours

    def make_estimator(self) -> Estimator:
        if self.neighbours > len(self.background):
            raise InputError(
                "there are more neighbours than background examples; ask for fewer or give more speech"
            )
        return KNeighborsClassifier(self.neighbours, algorithm="brute")


class DecisionTree(Classifier):
    def __init__(self, inputs: int, *, background: int = 1000, leaf: int = 5) -> None:
        super().__init__(inputs, background=background)
        check_range("leaf", leaf, 1, 1000)
        self.leaf = leaf

    def make_estimator(self) -> Estimator:
        return DecisionTreeClassifier(
            criterion="entropy", min_samples_leaf=self.leaf, class_weight="balanced", random_state=0
        )


class RandomForest(Classifier):
    def __init__(self, inputs: int, *, background: int = 1000, trees: int = 30) -> None:
        super().__init__(inputs, background=background)
        check_range("trees", trees, 1, 1000)
        self.trees = trees

    def make_estimator(self) -> Estimator:
        return RandomForestClassifier(
            self.trees, criterion="entropy", class_weight="balanced", random_state=0
        )


class NaiveBayes(Classifier):
    def make_estimator(self) -> Estimator:
        # One session understates how a voice varies, so every variance gains a share of the background's.
        return GaussianNB(priors=[0.5, 0.5], var_smoothing=0.3)

    def example_scores(self, estimator: Estimator, examples: Tensor) -> NDArray[np.float64]:
        """The log odds, since the probabilities round to 0 or 1."""
        background, target = estimator.predict_joint_log_proba(examples.numpy()).T
        return np.asarray(target - background)


class Mlp(Classifier):
    def __init__(self, inputs: int, *, background: int = 1000, hidden: int = 32) -> None:
        super().__init__(inputs, background=background)
        check_range("hidden", hidden, 1, 4096)
        self.hidden = hidden

    def make_estimator(self) -> Estimator:
        return MLPClassifier((self.hidden,), solver="lbfgs", alpha=1, max_iter=40, random_state=0)
