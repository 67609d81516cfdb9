"""Trains one recipe and measures it."""

import hashlib
import inspect
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from benchmarks.systems import speech
from benchmarks.systems.speech import Recording
from testkit.environment import WEIGHTS
from voxseal_biometrics.audio import RATE
from voxseal_biometrics.encoders import ENCODERS
from voxseal_biometrics.evaluation.metrics import REFUSED, measure, share
from voxseal_biometrics.training.components import RunConfig
from voxseal_biometrics.training.fusion import build_system
from voxseal_biometrics.training.recipe import Recipe, find_recipe
from voxseal_biometrics.training.registry import METHODS
from voxseal_biometrics.training.serialisation import load_state, save_state, state_bytes
from voxseal_biometrics.training.system import Embedder, Recogniser, System

SEED = 0
_STEPPED = {method for method in METHODS.values() if "steps" in inspect.signature(method).parameters}
"""Methods that train a network among other things. With no steps, they fit the rest around its initial weights."""


def has_inner_network(recipe: Recipe) -> bool:
    steps = (*recipe.front_end, recipe.encoder, recipe.back_end)
    return any(METHODS.get(step.name) in _STEPPED for step in steps)


def result_file(recipe: Recipe, suffix: str) -> Path:
    """Where a row's results lie. A change to its recipe, or to the one that it starts from, moves them."""
    start = (
        result_file(find_recipe(recipe.source), "").name
        if _starts_from_a_row(recipe) and recipe.source
        else ""
    )
    digest = hashlib.sha256(
        f"{SEED} {start} {recipe.model_dump_json(exclude={'about'})}".encode()
    ).hexdigest()
    return speech.FOLDER / "rows" / f"{recipe.name}-{digest[:12]}.{suffix}"


def _starts_from_a_row(recipe: Recipe) -> bool:
    return recipe.source is not None and recipe.source not in ENCODERS


def _source(recipe: Recipe) -> nn.Module | None:
    if recipe.source is None:
        return None
    if recipe.source in ENCODERS:
        return ENCODERS[recipe.source].network(WEIGHTS[recipe.source])
    system = System(first := find_recipe(recipe.source), SEED)
    if (state := result_file(first, "safetensors")).exists():
        load_state(system, state)
    else:
        system.fit(speech.corpus(phrases=first.text_dependent), RunConfig(SEED, source=_source(first)))
        save_state(system, state)
    return Embedder(system)


def measured(recipe: Recipe, split: str, *, untrained: bool) -> dict[str, Any]:
    """Rates are shares with their intervals, and times are CPU seconds."""
    corpus = speech.corpus(phrases=recipe.text_dependent)
    recordings = speech.trials(split, phrases=recipe.text_dependent)
    run, system, start = (
        RunConfig(SEED, source=_source(recipe)),
        build_system(recipe, SEED),
        time.process_time(),
    )
    system.fit(corpus, run)
    trained = time.process_time()
    save_state(system, result_file(recipe, "safetensors"))
    row = _rates(system, recordings, ("clean", "noisy"))
    row["speed"] = sum(len(each.samples) for each in recordings) / RATE / row.pop("seconds")
    row |= {"training": trained - start, "bytes": len(state_bytes(system)), "unservable": system.unservable}
    if untrained:
        bare = System(recipe, SEED)
        if learners := [part for part in bare.modules() if type(part) in _STEPPED]:
            for part in learners:
                part.steps = 0
            bare.fit(corpus, run)
        else:
            bare.front_end = system.front_end
            bare.fit_back_end(corpus, run)
        row["untrained"] = _rates(bare, recordings, ("clean",))["clean"]
    return row | {"total": time.process_time() - start}


def _rates(system: Recogniser, recordings: Sequence[Recording], conditions: Sequence[str]) -> dict[str, Any]:
    pools, trials, hits, start = defaultdict(list), defaultdict(list), [], time.process_time()
    for recording in recordings:
        pools[recording.pool].append(recording)
    for pool in pools.values():
        enrolled = defaultdict(list)
        for each in pool:
            if each.role == "enroll" and len(each.samples):
                enrolled[each.speaker].append(system.encode(each.samples))
        templates, names = [system.enroll(own) for own in enrolled.values()], np.array(list(enrolled))
        for condition in conditions:
            probes = [each for each in pool if each.role == condition]
            usable = np.array([len(each.samples) > 0 for each in probes])
            scores = np.full((len(templates), len(probes)), REFUSED)
            scores[:, usable] = system.score(
                templates, [system.encode(p.samples) for p in probes if len(p.samples)]
            )
            claimed, spoken = np.broadcast_arrays(names[:, None], [each.speaker for each in probes])
            genuine = claimed == spoken
            # As in `evaluate`, a refused probe is a miss and never a stopped impostor, and a tie loses.
            trials[condition].append([column[genuine | usable] for column in (scores, claimed, spoken)])
            if condition == "clean":
                best = [np.where(side, scores, REFUSED).max(0) for side in (genuine, ~genuine)]
                hits += zip(best[0] > best[1], spoken[0], strict=True)
    rates: dict[str, Any] = {"seconds": time.process_time() - start}
    for condition, parts in trials.items():
        scores, claimed, spoken = map(np.concatenate, zip(*parts, strict=True))
        rates[condition] = asdict(measure(scores, claimed, spoken, 0)["eer"])
    return rates | {"top_1": asdict(share(*zip(*hits, strict=True)))}
