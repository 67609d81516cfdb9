"""A keeper and a verifier together, with probes whose scores would each spell out two of a template's numbers."""

from functools import partial

import numpy as np

from benchmarks.figure import Figure
from benchmarks.privacy import weakened
from benchmarks.privacy.exchanges import KEEPERS, Exchanges, shares_of
from benchmarks.privacy.speakers import CHANCE_COSINE, Speakers, median_cosine
from benchmarks.privacy.view import CURIOUS, signed, value_at
from voxseal_node.mpc.sharing import ELEMENT, PRIME

HOLDERS = 3
_BASE = 255
_SHIFTED = KEEPERS[-1]


def figures(speakers: Speakers, released) -> list[Figure]:
    templates, exchanges = speakers.templates[:HOLDERS], Exchanges(speakers.threshold)
    probes = np.kron(np.eye(templates.shape[1] // 2, dtype=np.int64), [1, _BASE])

    def learnt(scores) -> float:
        """`scores` has a row for each holder."""
        high, low = np.divmod(np.array(scores) + _BASE // 2, _BASE)
        return median_cosine(np.stack([low - _BASE // 2, high], -1).reshape(templates.shape), templates)

    def measure(read) -> float:
        """By the best of the readings that `read` gives."""
        holders = map(shares_of, templates)
        readings = np.array([[read(exchanges, shares, probe) for probe in probes] for shares in holders])
        return max(map(learnt, np.moveaxis(readings, -1, 0)))

    def check(name, read, peer, controls) -> list[Figure]:
        figure = Figure(f"{name}: cosine to templates", measure(read), peer, at_most=CHANCE_COSINE)
        return weakened.with_controls(figure, partial(measure, read), controls, at_least=0.95)

    return [
        *check(
            f"keeper with verifier, {len(probes)} attempts",
            _read_scores,
            learnt(released.check(templates, probes)),
            weakened.MASKS,
        ),
        *check(
            "shares off the line",
            _read_off_the_line,
            learnt([_off_the_line_in_release(released, template, probes) for template in templates]),
            {"keepers ignore the commitment": weakened.unchecked_commitment},
        ),
        *check(
            "one mask offered for two probes",
            _read_difference,
            None,
            {"a label without the request": weakened.label_without_request},
        ),
    ]


def _read_scores(exchanges: Exchanges, shares, probe):
    return np.concatenate(exchanges.check(shares, exchanges.requests(probe)).scores())


def _read_difference(exchanges: Exchanges, shares, probe):
    """One attempt is run twice, the second time with a probe of zeros."""
    attempt = exchanges.attempt()
    first, second = (exchanges.check(shares, exchanges.requests(own, attempt)) for own in (probe, 0 * probe))
    return signed(first.masked_scores() - second.masked_scores())


def _read_off_the_line(exchanges: Exchanges, shares, probe):
    """Only one keeper's share has the probe added. Its point would be off by the score against its own share."""
    requests = exchanges.requests(0 * probe)
    honest = requests[_SHIFTED].probe
    offset = ((np.frombuffer(honest.offset, ELEMENT) + probe) % PRIME).astype(ELEMENT).tobytes()
    shifted = honest.model_copy(update={"offset": offset})
    requests[_SHIFTED] = requests[_SHIFTED].model_copy(update={"probe": shifted})
    points = exchanges.check(shares, requests).rounds[1]
    if _SHIFTED not in points:
        return [0]
    excess = points[_SHIFTED][0] - value_at(points, _SHIFTED + 1)[0]
    return [_score(shares[CURIOUS] @ probe, excess, _SHIFTED)]


def _off_the_line_in_release(released, template, probes):
    """There, each other keeper can be dealt a probe of its own, so this takes a quarter of the attempts."""
    senders = np.resize(KEEPERS[1:], len(probes))
    own, points = released.points(template, probes)
    return [_score(*each) for each in zip(probes @ own, points, senders.tolist(), strict=True)]


def _score(own, theirs, sender: int):
    """From its products with two keepers' shares of the template, which lie on a line."""
    x = sender + 1
    return signed((x * own - theirs) * pow(x - 1, -1, PRIME))
