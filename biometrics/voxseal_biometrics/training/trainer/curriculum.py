"""Curriculum learning: pseudo-labels unlabelled speech by clustering, the easiest recordings first."""

import json
import math

import numpy as np
from numpy.random import Generator
from sklearn.cluster import AgglomerativeClustering

from voxseal_biometrics.training.corpus import Corpus, Utterance
from voxseal_biometrics.training.trainer.distributed import broadcast_bytes
from voxseal_biometrics.training.trainer.validation import Embed, TrialList, unit_embeddings

_CLUSTERING_FAR = 0.005
_MAX_CLUSTERED = 10_000
"""Clustering takes quadratic memory, so it runs in chunks. A speaker in two chunks becomes two classes."""


def pseudo_label(corpus: Corpus, embed: Embed, share: float, rng: Generator) -> list[Utterance]:
    """The easiest `share` of the unlabelled recordings, labelled by cluster.

    A recording is easy if its two halves have similar embeddings, as they will not in noise or in a dialogue.
    Clusters merge while they are more similar than nearly all impostor pairs in the labelled speech.
    """
    recordings = corpus.unlabelled
    first = unit_embeddings(embed, [samples[: math.ceil(len(samples) / 2)] for samples in recordings], rng)
    second = unit_embeddings(embed, [samples[len(samples) // 2 :] for samples in recordings], rng)
    consistency = (first * second).sum(1).numpy()
    easiest = np.sort(np.argsort(-consistency, kind="stable")[: math.ceil(share * len(recordings))])
    _, impostor = TrialList(corpus.training, rng).cosines(embed)
    threshold = max(0.0, 1 - float(impostor.quantile(1 - _CLUSTERING_FAR)))
    clustering = AgglomerativeClustering(
        None, metric="cosine", linkage="average", distance_threshold=threshold
    )
    labels = []
    for number, chunk in enumerate(np.array_split(easiest, math.ceil(len(easiest) / _MAX_CLUSTERED))):
        clusters = clustering.fit_predict((first + second).numpy()[chunk]) if len(chunk) > 1 else [0]
        labels += [
            (int(index), f"{number}/{cluster}") for index, cluster in zip(chunk, clusters, strict=True)
        ]
    # Machines round differently, and must agree on the classes.
    labels = json.loads(broadcast_bytes(json.dumps(labels).encode()))
    # No folder can give a real speaker a name with a NUL in it.
    return [Utterance(recordings[index], f"\0{name}") for index, name in labels]
