"""The product's guards, each weakened for as long as a control runs, and the figures that a check then gives."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from unittest.mock import patch

import numpy as np

from benchmarks.figure import Figure
from benchmarks.privacy.view import LACKED
from voxseal_node.keeper.store.attempts import AttemptTable
from voxseal_node.mpc import comparison
from voxseal_node.mpc.party import Party
from voxseal_node.mpc.prss import Prss
from voxseal_node.mpc.searching import RESULT_VALUES
from voxseal_node.protocol import probes, verification
from voxseal_node.protocol.attempts import Outcome
from voxseal_node.protocol.cids import digest_of
from voxseal_node.protocol.wire import ZERO_HASH

Controls = Mapping[str, Callable[[], AbstractContextManager]]


def with_controls(check: Figure, measure: Callable[[], float], controls: Controls, at_least: float):
    figures = [check]
    for name, weakened in controls.items():
        with weakened():
            figures.append(Figure(f"  control: {name}", measure(), at_least=at_least))
    return figures


def known_zeros():
    """The sharing of zero leaves out the one key that the curious keeper lacks."""
    return _without_lacked_key("zeros")


def known_masks():
    return _without_lacked_key("random")


def short_masks():
    """Of 12 bits."""
    whole = comparison.random_bits

    def random_bits(party, count):
        bits = yield from whole(party, count)
        bits[12:] = 0
        return bits

    return patch.object(comparison, "random_bits", random_bits)


def result_without_noise():
    """A search opens how many passed."""
    whole = Party.random

    def random(party, *shape):
        return np.ones(shape, np.int64) if shape[0] == RESULT_VALUES else whole(party, *shape)

    return patch.object(Party, "random", random)


def label_without_request():
    whole = verification.participant_in
    return patch.object(verification, "participant_in", lambda check, *rest: whole(ZERO_HASH, *rest))


def unchecked_commitment():
    """A keeper takes whatever share of the probe it is sent."""
    whole = probes.share_of
    return patch.object(
        probes,
        "share_of",
        lambda probe, _, *rest: whole(probe, digest_of(probe.digests + probe.offset), *rest),
    )


def uncounted_last_point():
    """Only a finished attempt can be a failure."""
    whole = AttemptTable.finish

    def finish(table, attempt, outcome, answered, now):
        return whole(table, attempt, outcome, 0 if outcome is Outcome.UNFINISHED else answered, now)

    return patch.object(AttemptTable, "finish", finish)


def _without_lacked_key(method: str):
    whole = getattr(Prss, method)

    def derive(prss, label, count):
        seeds = {group: seed for group, seed in prss._seeds.items() if group != LACKED}
        return whole(Prss(seeds, prss._index), label, count)

    return patch.object(Prss, method, derive)


MASKS: Controls = {"the keeper knows the zeros": known_zeros, "the keeper knows the masks": known_masks}
