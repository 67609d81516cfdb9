"""Gives unlabelled speech provisional speakers, so that it can join the training, the easiest first."""

import math

import numpy as np
from numpy.random import Generator
from sklearn.cluster import AgglomerativeClustering

from biometrics.systems.corpus import Corpus, Utterance
from biometrics.systems.training.validation import Embed, Trials, unit_vectors

_IMPOSTORS_JOINED = 0.005
_AT_ONCE = 10_000
"""Clustering takes memory by the square. A speaker who is in two such lots becomes two classes."""


def admitted(corpus: Corpus, embed: Embed, share: float, random: Generator) -> list[Utterance]:
    """The easiest `share` of the unlabelled recordings, clustered.

    A recording is easy if the network hears the same voice in both its halves, as it will not in noise or in a
    dialogue. Clusters merge while they are more alike than nearly all pairs of labelled strangers.
    """
    recordings = corpus.unlabelled
    first = unit_vectors(embed, [one[: math.ceil(len(one) / 2)] for one in recordings], random)
    second = unit_vectors(embed, [one[len(one) // 2 :] for one in recordings], random)
    ease = (first * second).sum(1).numpy()
    easiest = np.sort(np.argsort(-ease, kind="stable")[: math.ceil(share * len(recordings))])
    _, strangers = Trials(corpus.training, random).cosines(embed)
    apart = max(0.0, 1 - float(strangers.quantile(1 - _IMPOSTORS_JOINED)))
    clustering = AgglomerativeClustering(None, metric="cosine", linkage="average", distance_threshold=apart)
    utterances = []
    for number, lot in enumerate(np.array_split(easiest, math.ceil(len(easiest) / _AT_ONCE))):
        clusters = clustering.fit_predict((first + second).numpy()[lot]) if len(lot) > 1 else [0]
        # No folder or table can give a real speaker a name with a NUL in it.
        names = [f"\0{number}/{cluster}" for cluster in clusters]
        utterances += [Utterance(recordings[i], name) for i, name in zip(lot, names, strict=True)]
    return utterances
