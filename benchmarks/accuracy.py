"""Error rates on the corpus's `eval` speakers, beside sherpa-onnx. Whatever is refused counts as a miss."""

import runpy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import numpy as np
import soundfile
import torch
from numpy.typing import NDArray

from benchmarks.enrollments import digit_strings, mixed_enrollments
from benchmarks.figure import Figure
from benchmarks.peers.sherpa import Sherpa, without_log
from testkit.environment import SHARED, SPEECH, WEIGHTS
from voxseal_biometrics.encoders import ENCODERS
from voxseal_biometrics.encoders.batched import BatchedEncoder
from voxseal_biometrics.evaluation.datasets import read_dataset
from voxseal_biometrics.evaluation.metrics import REFUSED, Estimate, equal_error_rate, measure
from voxseal_biometrics.model import Model, Vector, load_model
from voxseal_errors import AudioError

CONDITIONS = ("clean", "short", "phone", "noisy", "hesitant")
CORPORA = {"audiobook": "ls", "accented": "so"}
FALSE_ACCEPTS, FALSE_REJECTS = 0.1, {"clean": 3, "phone": 25}

Source = TypeVar("Source")


@dataclass(frozen=True)
class Trials:
    scores: NDArray[np.float64]
    enrolled: NDArray[np.str_]
    spoken: NDArray[np.str_]

    def among(self, speakers: Sequence[str]) -> "Trials":
        kept = np.isin(self.enrolled, speakers) & np.isin(self.spoken, speakers)
        return Trials(self.scores[kept], self.enrolled[kept], self.spoken[kept])

    def eer(self, corpus: str) -> float:
        own, genuine = np.char.startswith(self.spoken, corpus), self.enrolled == self.spoken
        return 100 * equal_error_rate(self.scores[own & genuine], self.scores[own & ~genuine])

    def rates(self, threshold: float) -> dict[str, Estimate]:
        return measure(self.scores, self.enrolled, self.spoken, threshold)


def unless_refused(make: Callable[[Source], Vector], source: Source) -> Vector | None:
    try:
        return make(source)
    except AudioError:
        return None


class System:
    """Embeds every probe once, and scores each against the enrollments of its own corpus."""

    def __init__(
        self, root: Path, template: Callable[[list[Path]], Vector], embed: Callable[[Path], Vector]
    ) -> None:
        self.root, self.template = root, template
        self.probes = {
            condition: [
                (path.parent.name, unless_refused(embed, path))
                for path in sorted(root.glob(f"{condition}/*/*"))
            ]
            for condition in CONDITIONS
        }

    def trials(self, folder: str = "enroll", clips: int = 3) -> dict[str, Trials]:
        speakers = sorted((self.root / folder).iterdir())
        templates = {
            own.name: unless_refused(self.template, sorted(own.iterdir())[:clips]) for own in speakers
        }

        def against(probes: list[tuple[str, Vector | None]]) -> Trials:
            rows = [
                (REFUSED if probe is None or template is None else float(template @ probe), enrolled, spoken)
                for enrolled, template in templates.items()
                for spoken, probe in probes
                if enrolled[:2] == spoken[:2]
            ]
            return Trials(*map(np.array, zip(*rows, strict=True)))

        return {condition: against(probes) for condition, probes in self.probes.items()}


def peer_trials(root: Path) -> dict[str, Trials]:
    peer = Sherpa()

    def mean(paths: list[Path]) -> Vector:
        vectors = np.array([peer.embed(*soundfile.read(path, dtype="float32")) for path in paths])
        total = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).sum(0)
        return np.asarray(total / np.linalg.norm(total))

    with without_log():
        return System(root, mean, lambda path: mean([path])).trials()


def mean_eer(trials: dict[str, Trials]) -> float:
    return float(np.mean([own.eer(corpus) for own in trials.values() for corpus in CORPORA.values()]))


def groups(split: str) -> dict[str, list[str]]:
    clips = read_dataset(SPEECH / "manifest.csv", split=split).clips
    members = {name: [c.speaker for c in clips if name in c.groups] for name in ("children", "women", "men")}
    return members | {"accented": [clip.speaker for clip in clips if clip.speaker.startswith("so")]}


def at_threshold(model: Model, trials: dict[str, Trials], split: str) -> list[Figure]:
    figures = []
    for condition, own in trials.items():
        rates = own.rates(model.threshold)
        # The bounds on false rejects are for the default model.
        most_rejects = FALSE_REJECTS.get(condition) if model.name == "campplus" else None
        for kind, bound in (("false_accepts", FALSE_ACCEPTS), ("false_rejects", most_rejects)):
            title = f"{kind.replace('_', ' ')}, {condition} (%)"
            figures.append(Figure(title, 100 * rates[kind].value, at_most=bound))
            figures.append(Figure(f"{title}, top of the 95% interval", 100 * rates[kind].high))
    for group, speakers in groups(split).items():
        each = [own.among(speakers).rates(model.threshold)["false_accepts"] for own in trials.values()]
        title = f"false accepts among {group}, worst condition (%)"
        figures.append(Figure(title, 100 * max(estimate.value for estimate in each)))
        lowest = 100 * max(estimate.low for estimate in each)
        figures.append(Figure(f"{title}, bottom of the 95% interval", lowest, at_most=FALSE_ACCEPTS))
    return figures


def other_enrollments(model: Model, system: System) -> list[Figure]:
    figures = []
    for title, trials in (("by phone", system.trials("called")), ("with one clip", system.trials(clips=1))):
        rates = {condition: own.rates(model.threshold) for condition, own in trials.items()}
        worst = 100 * max(own["false_accepts"].value for own in rates.values())
        figures += [
            Figure(f"enrolled {title}: mean EER (%)", mean_eer(trials)),
            Figure(f"enrolled {title}: false accepts, worst condition (%)", worst, at_most=FALSE_ACCEPTS),
            *(
                Figure(
                    f"enrolled {title}: false rejects, {probe} (%)", 100 * rates[probe]["false_rejects"].value
                )
                for probe in FALSE_REJECTS
            ),
        ]
    return figures


def without_quantisation(model: Model, root: Path, quantised: dict[str, Trials]) -> list[Figure]:
    torch.set_num_threads(1)
    exact = Model(
        model.pack, BatchedEncoder(ENCODERS[model.name].network(WEIGHTS[model.name]), "cpu", half=False), 1
    )
    trials = System(root, exact.template, exact.embed).trials()
    ours, theirs = (np.concatenate([own.scores for own in each.values()]) for each in (quantised, trials))
    scored = ours > REFUSED
    changed = np.mean((ours >= model.threshold) != (theirs >= model.threshold))
    return [
        Figure("mean EER (%; peer: the same in float32 torch)", mean_eer(quantised), mean_eer(trials)),
        Figure("deviation of a score from float32 torch's", float(np.std(ours[scored] - theirs[scored]))),
        Figure("decisions that differ from float32 torch's (%)", 100 * float(changed)),
    ]


def write_trials(split: str, root: Path) -> None:
    """The protocol's audio, and its enrollments once more through the protocol's own phone line."""
    protocol = runpy.run_path(str(SHARED / "tools" / "make_trials.py"))
    protocol["main"](SPEECH, split, root)
    for path in root.glob("enroll/*/*.wav"):
        call = protocol["telephone"](soundfile.read(path)[0])
        protocol["write"](root / "called" / path.parent.name / path.name, call, 8000, "ULAW")


def run(split: str = "eval") -> list[Figure]:
    figures = []
    with TemporaryDirectory() as folder:
        write_trials(split, root := Path(folder))
        peer = peer_trials(root)
        for name in ("campplus", "ge2e"):
            model = load_model(name, WEIGHTS[name], "cpu", threads=1)
            system = System(root, model.template, model.embed)
            trials = system.trials()
            target = mean_eer(peer) / 2 if name == "campplus" else None
            own = [Figure("mean EER (%)", mean_eer(trials), mean_eer(peer), at_most=target)]
            own += [
                Figure(
                    f"EER, {condition}, {title} (%)",
                    trials[condition].eer(corpus),
                    peer[condition].eer(corpus),
                )
                for condition in CONDITIONS
                for title, corpus in CORPORA.items()
            ]
            own += at_threshold(model, trials, split) + other_enrollments(model, system)
            own += digit_strings(model, split) + mixed_enrollments(model, root, groups(split))
            own += without_quantisation(model, root, trials) if name == "campplus" else []
            figures += [replace(figure, name=f"{name}: {figure.name}") for figure in own]
    return figures
