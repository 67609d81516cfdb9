"""Gives unlabelled speech provisional speakers, so that it can join the training, the easiest first."""

import json
import math

import numpy as np
from numpy.random import Generator
from sklearn.cluster import AgglomerativeClustering

from voxseal_biometrics.training.corpus import Corpus, Utterance
from voxseal_biometrics.training.learning.processes import from_leader
from voxseal_biometrics.training.learning.validation import Embed, Trials, unit_vectors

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
    named = []
    for number, lot in enumerate(np.array_split(easiest, math.ceil(len(easiest) / _AT_ONCE))):
        clusters = clustering.fit_predict((first + second).numpy()[lot]) if len(lot) > 1 else [0]
        named += [(int(place), f"{number}/{cluster}") for place, cluster in zip(lot, clusters, strict=True)]
    # Machines round differently, and must agree on the classes.
    named = json.loads(from_leader(json.dumps(named).encode()))
    # No folder can give a real speaker a name with a NUL in it.
    return [Utterance(recordings[place], f"\0{name}") for place, name in named]
