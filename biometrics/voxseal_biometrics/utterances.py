"""An utterance's embedding and quality measures, before the projection makes a template or a probe of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import RandomState
from numpy.typing import NDArray

from voxseal_biometrics.degrade import by_phone, in_room, with_noise
from voxseal_biometrics.encoders.batching import Encode
from voxseal_biometrics.speech import Speech
from voxseal_errors import AudioError

MAX_ENROLLMENT_CLIPS = 100

_AUGMENTATION_WEIGHTS = np.array([0.53, 0.22, 0.25], np.float32)
"""An enrollment clip as recorded, by phone, and in a noisy room."""
_AUGMENTATION_SNR_DB = 10


@dataclass(frozen=True, repr=False)
class Utterance:
    """One clip of speech after the encoder, or the average of several."""

    embedding: NDArray[np.float32]
    seconds: float
    narrowband: float
    """The share of it that came by phone."""
    dynamic_range: float

    @classmethod
    def of(cls, speech: Speech, embedding: NDArray[np.float32]) -> "Utterance":
        return cls(embedding, speech.seconds, float(speech.narrowband), speech.dynamic_range)


def encode_probe(speech: Speech, encode: Encode) -> Utterance:
    return encode_probes([speech], encode)[0]


def encode_probes(speeches: Sequence[Speech], encode: Encode) -> list[Utterance]:
    """In one call, which a GPU serves as one batch."""
    embeddings = encode([speech.samples for speech in speeches])
    return [Utterance.of(*pair) for pair in zip(speeches, embeddings, strict=True)]


def encode_enrollment(speech: Speech, encode: Encode, seed: int) -> Utterance:
    """Averaged with two augmented copies, as later probes may sound. `seed` picks the phone line and the room."""
    random = RandomState(seed)
    copies = (
        by_phone(speech.samples, random),
        with_noise(in_room(speech.samples, random), random, _AUGMENTATION_SNR_DB),
    )
    embeddings = encode([speech.samples, *(Speech.of(copy, speech.seconds).samples for copy in copies)])
    return Utterance.of(speech, (_AUGMENTATION_WEIGHTS[:, None] * embeddings).sum(0))


def average(utterances: Sequence[Utterance]) -> Utterance:
    """A longer clip counts for more, up to a limit, so that it never outweighs the other sessions."""
    weights = np.sqrt([min(each.seconds, 8) for each in utterances])
    return Utterance(
        np.average([each.embedding for each in utterances], 0, weights).astype(np.float32),
        sum(each.seconds for each in utterances),
        float(np.average([each.narrowband for each in utterances], weights=weights)),
        float(np.average([each.dynamic_range for each in utterances], weights=weights)),
    )


def require_same_speaker(agreement: NDArray[np.float64]) -> None:
    """Refuse an enrollment whose clips are of several people, since its template would let each of them in.

    This is average-linkage clustering on `Projection.agreement`, which must reach one cluster without a negative
    merge. Comparing each clip with all the rest would miss two clips each of two people.
    """
    clusters = [[index] for index in range(len(agreement))]
    totals = agreement.copy()
    while len(clusters) > 1:
        sizes = np.array([len(clips) for clips in clusters])
        means = totals / np.outer(sizes, sizes)
        np.fill_diagonal(means, -np.inf)
        first, second = sorted(np.unravel_index(means.argmax(), means.shape))
        if means[first, second] < 0:
            smallest = min(reversed(clusters), key=len)
            odd = ", ".join(str(index + 1) for index in sorted(smallest))
            raise AudioError(
                f"these recordings seem to be of different people (number {odd} against the rest); "
                "enroll with one person's speech only, recorded somewhere quiet"
            )
        clusters[first] += clusters.pop(second)
        totals[first] += totals[second]
        totals[:, first] += totals[:, second]
        totals = np.delete(np.delete(totals, second, 0), second, 1)
