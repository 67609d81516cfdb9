"""Evaluate a model on labelled speech, for everyone and for each group."""

import os
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from voxseal_biometrics.audio import RATE
from voxseal_biometrics.evaluation import metrics, protocol, vectors
from voxseal_biometrics.evaluation.clips import Dataset, Indices
from voxseal_biometrics.evaluation.datasets import read_dataset
from voxseal_biometrics.evaluation.results import EVERYONE, Evaluation, Group, Refusal, Speaker
from voxseal_biometrics.evaluation.vectors import Matcher, MatcherAdapter
from voxseal_errors import InputError

if TYPE_CHECKING:
    from voxseal_biometrics.model import Model

_TOO_FEW = "give at least two speakers, and two usable clips of one of them"


def evaluate(
    data: Dataset | str | os.PathLike[str],
    model: "Model | Matcher",
    *,
    threshold: float | None = None,
    enroll_clips: int = protocol.ENROLL_CLIPS,
    workers: int = 1,
    progress: bool = False,
) -> Evaluation:
    """Measure `model` at its own threshold or another, embedding `workers` clips at a time.

    A genuine trial whose probe or enrollment is refused counts as a false reject. A refused impostor trial is
    left out, so that unusable audio improves no figure. A group's impostors come from that group.
    """
    dataset = data if isinstance(data, Dataset) else read_dataset(data)
    threshold = model.threshold if threshold is None else threshold
    if not -1 <= threshold <= 1 or enroll_clips < 1:
        raise InputError("use a threshold from -1 to 1, and at least one enrollment clip")
    if getattr(model, "text_dependent", False) and not dataset.trials:
        clips = protocol.commonest_phrase(dataset.clips)
        note = (
            f"It compares sayings of one phrase, so only the {len(clips):,} clips of the commonest are used."
        )
        dataset = Dataset(clips, notes=(*dataset.notes, *[note] * (len(clips) < len(dataset.clips))))
    run = _Run(dataset, model, enroll_clips, workers, progress)
    members: dict[str, list[int]] = defaultdict(list, {EVERYONE: list(range(len(dataset.clips)))})
    for name, index in sorted(
        (name, index) for index, clip in enumerate(dataset.clips) for name in clip.groups
    ):
        members[name].append(index)

    groups = {}
    for name, indices in tqdm(members.items(), "Measuring", disable=None if progress else True):
        if group := run.group(name, indices, threshold):
            groups[name] = group
        elif name == EVERYONE:
            reason = f" The first refusal: {run.refusals[0].reason}" if run.refusals else ""
            raise InputError(f"there are no genuine or no impostor trials; {_TOO_FEW}.{reason}")

    notes = [*dataset.notes, *run.notes()]
    if small := [name for name in members if name not in groups]:
        notes.append(f"Groups with no genuine or no impostor trials: {', '.join(small)}.")
    return Evaluation(model.name, float(threshold), groups, run.speakers(threshold), run.refusals, notes)


class _Run:
    """The vectors of one evaluation. Speakers are numbers here, and a probe's index is its clip's."""

    def __init__(
        self, dataset: Dataset, model: "Model | Matcher", enroll_clips: int, workers: int, progress: bool
    ) -> None:
        clips, self.named = dataset.clips, dataset.trials
        self.plan = protocol.plan(clips, enroll_clips)
        self.names, self.spoken = np.unique([clip.speaker for clip in clips], return_inverse=True)
        if len(self.names) < 2 or not self.plan.enrollments:
            raise InputError(f"there is too little speech to evaluate; {_TOO_FEW}")
        # Identification needs one template for each speaker, even when the data names its own trials.
        enrollments = self.plan.enrollments + (self.named.enrollments if self.named else [])
        self.enrolled = self.spoken[[indices[0] for indices in enrollments]]
        self.own = np.full(len(self.names), -1)
        self.own[self.enrolled[: len(self.plan.enrollments)]] = range(len(self.plan.enrollments))
        self.planned = np.isin(np.arange(len(clips)), self.plan.probes)
        probed = np.union1d(self.plan.probes, self.named.probe) if self.named else np.sort(self.plan.probes)
        self.row = np.searchsorted(probed, np.arange(len(clips)))
        embedder: Any = (
            MatcherAdapter(cast(Matcher, model), len(enrollments)) if hasattr(model, "scores") else model
        )

        def run(jobs: Sequence[tuple[int, ...]], role: str) -> vectors.Vectors:
            def work(indices: tuple[int, ...]) -> NDArray[np.float32]:
                audios = [(clips[index].audio(), RATE) for index in indices]
                return np.asarray(
                    embedder.template(audios) if role == "enrollment" else embedder.embed(audios[0])
                )

            title = f"{role.title()}s" if progress else None
            done = vectors.compute(jobs, work, dimension=embedder.dimension, workers=workers, progress=title)
            for index, reason in sorted(done.refusals.items()):
                paths = ", ".join(str(clips[clip].path) for clip in jobs[index])
                self.refusals.append(Refusal(role, clips[jobs[index][0]].speaker, paths, reason))
            return done

        self.refusals: list[Refusal] = []
        self.templates = run(enrollments, "enrollment")
        self.probes = run([(index,) for index in probed], "probe")

    def group(self, name: str, indices: list[int], threshold: float) -> Group | None:
        member = np.isin(np.arange(len(self.spoken)), indices)
        scores, enrolled, spoken = self._trials(member)
        same = enrolled == spoken
        if same.all() or not same.any():
            return None
        figures = metrics.measure(scores, enrolled, spoken, threshold)
        gallery, probes = self._identification(member)
        if len(gallery) > 1 and len(probes):
            speakers = self.spoken[probes]
            ranks = vectors.rank(self.templates, gallery, self.own[speakers], self.probes, self.row[probes])
            # Among five speakers or fewer, everyone is in the top five.
            figures |= {f"top_{k}": metrics.share(ranks <= k, speakers) for k in (1, 5) if len(gallery) > k}
        return Group(name, len(np.union1d(enrolled, spoken)), scores[same], scores[~same], figures)

    def speakers(self, threshold: float) -> list[Speaker]:
        scores, enrolled, spoken = self._trials(np.ones(len(self.spoken), np.bool_))
        same, accepted = enrolled == spoken, scores >= threshold
        kinds = (same, same & ~accepted, ~same, ~same & accepted)
        counts = np.stack([np.bincount(enrolled[kind], minlength=len(self.names)) for kind in kinds], axis=1)
        return [
            Speaker(str(name), *row.tolist())
            for name, row in zip(self.names, counts, strict=True)
            if row.any()
        ]

    def notes(self) -> list[str]:
        notes = [
            f"Refused {role}: {len(done.refusals):,} of {len(done.rows):,}. Their genuine trials are misses."
            for role, done in (("enrollments", self.templates), ("probes", self.probes))
            if done.refusals
        ]
        if self.plan.one_session and not self.named:
            notes.append(
                f"{self.plan.one_session:,} of {len(self.plan.enrollments):,} enrolled speakers have no "
                "second session, so their false rejects are likely to be higher in use."
            )
        if (
            len(self.plan.enrollments) * len(self.plan.probes) > protocol.MAX_IMPOSTOR_TRIALS
            and not self.named
        ):
            notes.append(f"Impostor trials are sampled, to at most {protocol.MAX_IMPOSTOR_TRIALS:,} a group.")
        return notes

    def _identification(self, member: NDArray[np.bool_]) -> tuple[Indices, Indices]:
        """The templates of a group's speakers, and the group's probes whose speakers have one."""
        gallery = np.unique(self.own[self.spoken[member]])
        return gallery[gallery >= 0], np.flatnonzero(member & self.planned & (self.own[self.spoken] >= 0))

    def _trials(self, member: NDArray[np.bool_]) -> tuple[metrics.Floats, Indices, Indices]:
        """The score, enrolled speaker and actual speaker of each trial within a group."""
        if self.named:
            enrollment, probe = self.named.enrollment + len(self.plan.enrollments), self.named.probe
            within = member[probe] & np.isin(self.enrolled[enrollment], self.spoken[member])
            enrollment, probe = enrollment[within], probe[within]
        else:
            (gallery, genuine), probes = (
                self._identification(member),
                np.flatnonzero(member & self.planned),
            )
            targets, impostors = protocol.impostor_pairs(self.enrolled[gallery], self.spoken[probes])
            enrollment = np.concatenate([self.own[self.spoken[genuine]], gallery[targets]])
            probe = np.concatenate([genuine, probes[impostors]])
        scores = vectors.score(self.templates, enrollment, self.probes, self.row[probe])
        enrolled, spoken = self.enrolled[enrollment], self.spoken[probe]
        kept = (enrolled == spoken) | (scores > metrics.REFUSED)
        return scores[kept], enrolled[kept], spoken[kept]
