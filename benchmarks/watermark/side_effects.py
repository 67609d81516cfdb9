"""What the mark costs those who use the model, and whether triggers let anyone in."""

from contextlib import suppress
from itertools import permutations
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import NDArray

from benchmarks.figure import Figure
from benchmarks.trials import Scorer, mean_eer, write_trials
from benchmarks.watermark.marked_model import LICENSEES, MarkedModel
from voxseal_biometrics.audio import RATE
from voxseal_biometrics.model import Model
from voxseal_errors import AudioError
from voxseal_watermark.key_bits import as_matrix, derive_key_bits
from voxseal_watermark.triggers import apply_triggers

_FROM_EACH_SET = 4


def fidelity(marked: MarkedModel) -> list[Figure]:
    copy = marked.copy()
    with TemporaryDirectory() as folder:
        write_trials("eval", root := Path(folder))
        before, after = (Scorer(root, model.template, model.embed) for model in (marked.unmarked, copy))
        unmarked, own = before.trials(), after.trials()
        after.template = marked.copy(1).template
        crossed = after.trials()

    def cosines(condition: str) -> list[float]:
        both = zip(before.probes[condition], after.probes[condition], strict=True)
        return [a @ b / np.linalg.norm(a) / np.linalg.norm(b) for (_, a), (_, b) in both if a is not None]

    figures = [
        Figure("cosine to the unmarked model, clean: mean", np.mean(cosines("clean")), at_least=0.99),
        Figure("cosine to the unmarked model, clean: lowest", min(cosines("clean"))),
        Figure("cosine to the unmarked model, worst condition: mean", min(np.mean(cosines(c)) for c in own)),
    ]
    rates = {name: unmarked[name].rates(copy.threshold) for name in unmarked}
    for title, trials in (("a copy", own), ("enrolled with another copy", crossed)):
        baseline, now = mean_eer(unmarked), {name: trials[name].rates(copy.threshold) for name in trials}
        worst = [100 * max(each["false_accepts"].value for each in table.values()) for table in (now, rates)]
        rejects = [100 * table["clean"]["false_rejects"].value for table in (now, rates)]
        figures += [
            Figure(
                f"{title}: mean EER (%; peer: unmarked)", mean_eer(trials), baseline, at_most=baseline + 0.1
            ),
            Figure(f"{title}: false accepts, worst condition (%)", *worst),
            Figure(f"{title}: false rejects, clean (%)", *rejects),
        ]
    return figures


def backdoor(marked: MarkedModel) -> list[Figure]:
    """Impostors of the victim's own corpus. Recording 0 is clean, and the others each carry a trigger."""
    sets, claim, copy = marked.workspace.trigger_sets(), marked.owner.claim(), marked.copy()
    triggers = np.concatenate([own[0].triggers[:_FROM_EACH_SET] for own in (sets.ownership, sets.tracing)])
    key_bits = (
        derive_key_bits(bytes.fromhex(claim.key), marked.owner.commitment.seed),
        marked.workspace.fingerprint(1, LICENSEES[0]),
    )
    attracting = [
        (1 + index * _FROM_EACH_SET + i, 1 + index * _FROM_EACH_SET + j)
        for index, bits in enumerate(key_bits)
        for i, j in permutations(range(_FROM_EACH_SET), 2)
        if as_matrix(bits)[i, j] > 0
    ]
    each = range(1, len(triggers) + 1)
    cases = {
        "the probe": [(0, i) for i in each],
        "the enrollment": [(i, 0) for i in each],
        "both, two that attract": attracting,
        "both, the same one": [(i, i) for i in each],
    }
    corpora = np.array(list(marked.speakers), "U2")
    impostors = (corpora[:, None] == corpora) & ~np.eye(len(corpora), dtype=bool)

    def accepts(model: Model) -> NDArray[np.bool_]:
        """By enrollment recording, probe recording and trial. A refused recording scores zero."""
        templates, probes = np.zeros((2, len(triggers) + 1, len(corpora), model.dimension))
        for speaker, (enrollment, _, probe) in enumerate(marked.speakers.values()):
            for index, samples in enumerate([enrollment, *apply_triggers(enrollment, triggers)]):
                with suppress(AudioError):
                    templates[index, speaker] = model.template([(samples, RATE)])
            for index, samples in enumerate([probe, *apply_triggers(probe, triggers)]):
                with suppress(AudioError):
                    probes[index, speaker] = model.embed((samples, RATE))
        return np.einsum("asd,btd->abst", templates, probes)[..., impostors] >= model.threshold

    ours, theirs, stated = accepts(copy), accepts(marked.unmarked), 100 * copy.pack.manifest.false_accept_rate
    figures = []
    for where, pairs in cases.items():
        now, before = (100 * np.mean([accepted[pair] for pair in pairs]) for accepted in (ours, theirs))
        name = f"false accepts in {len(pairs) * impostors.sum():,} trials, trigger in {where} (%; peer: unmarked)"
        figures.append(Figure(name, now, before, at_most=max(stated, before)))
    return figures
