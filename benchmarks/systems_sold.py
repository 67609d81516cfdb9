"""The whole life of a model of one's own, by the command line alone, for a neural system and for i-vector + PLDA.

Each is trained, marked, published, bought, delivered, served on shares, and then proved and traced as a leak.
"""

import json
import os
import time
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

from click.testing import CliRunner

from benchmarks.figure import Figure
from testkit.embedded import Clock, embedded_rig
from testkit.environment import SPEECH
from voxseal.cli.main import main
from voxseal_biometrics.calibration.recalibrate import by_speaker
from voxseal_biometrics.evaluation.datasets import Dataset, read_dataset
from voxseal_biometrics.evaluation.scoring import evaluate
from voxseal_biometrics.model import load_model

MARKING = {"x-vector": (), "ivector-plda": ("--sets", 1)}
MANIFEST = SPEECH / "manifest.csv"
RATE = 0.01
"""A minute's training is too little for a tenth of this: most genuine attempts would be rejected."""
_PEOPLE, _PROBES = 6, 2


def voxseal(*arguments: object, statuses: tuple[int, ...] = (0,)) -> Any:
    result = CliRunner().invoke(main, [*map(str, arguments), "--json"], catch_exceptions=False)
    if result.exit_code not in statuses:
        raise RuntimeError(f"voxseal {' '.join(map(str, arguments[:2]))} failed: {result.stdout}")
    return json.loads(result.stdout)


def trained(recipe: str) -> list[Figure]:
    start = time.process_time()
    voxseal(
        "train", MANIFEST, "--recipe", recipe, "--out", "mine", "--false-accepts", RATE, "--device", "cpu"
    )
    return [Figure("training and calibration (CPU seconds)", time.process_time() - start)]


def sold(recipe: str, speech: Dataset) -> list[Figure]:
    home, clock = Path(os.environ["VOXSEAL_HOME"]), Clock()
    Path("terms.txt").write_text("Serve it; do not share it.\n")
    with embedded_rig(home, load_model("mine"), clock) as rig:
        licensee = rig.verifier.context.address
        voxseal("watermark", "keygen", "studio")
        mark = voxseal("watermark", "embed", "studio", "mine", MANIFEST, "--split", "train", *MARKING[recipe])
        listing = voxseal("model", "publish", "studio", "--price", 0.5, "--days", 30, "--terms", "terms.txt")
        voxseal("licence", "buy", listing["model"], "--max-price", 0.5, "--terms", "terms.txt")
        voxseal("licence", "deliver", "studio")
        voxseal("licence", "fetch", listing["model"], "copy")
        voxseal("model", "adopt", "copy", "--yes")

    copy = load_model("copy")
    people = [[clip.path for clip in own] for own in by_speaker(speech.clips)[:_PEOPLE]]
    with embedded_rig(home, copy, clock) as rig:
        decisions = []
        for number, own in enumerate(people):
            voxseal("enroll", f"holder{number}", *own[:3], "--free-speech", "--witnessed")
            template = copy.template(own[:3])
            for probe in [*own[3 : 3 + _PROBES], *people[number - 1][:_PROBES]]:
                served = voxseal("verify", f"holder{number}", probe, statuses=(0, 1))["accepted"]
                decisions.append((served, bool(template @ copy.embed(probe) >= copy.threshold)))
        judging = "--carriers", MANIFEST, "--split", "eval"
        proof = voxseal("watermark", "verify", "studio/claim-1.json", "copy", *judging, statuses=(0, 1))
        innocent = voxseal("watermark", "verify", "studio/claim-1.json", "mine", *judging, statuses=(0, 1))
        traced = voxseal("watermark", "trace", "studio", "copy", *judging, statuses=(0, 1))
        rig.advance(31 * 86_400)
        lapsed = (
            voxseal("verify", "holder0", people[0][-1], statuses=(0, 1, 3)).get("error") == "not authorised"
        )

    rates, unmarked = (
        evaluate(speech, model, workers=model.workers).overall.figures for model in (copy, load_model("mine"))
    )
    return [
        Figure(
            "EER of the licensee's copy (%; peer: unmarked)",
            100 * rates["eer"].value,
            100 * unmarked["eer"].value,
        ),
        Figure("false accepts (%)", 100 * rates["false_accepts"].value, at_most=100 * RATE),
        Figure("false rejects (%)", 100 * rates["false_rejects"].value),
        Figure("cosine that the mark keeps", mark["cosine"]),
        Figure(
            f"accepts on shares, of {len(decisions)} checks",
            sum(served for served, _ in decisions),
            at_least=1,
        ),
        Figure(
            "decisions on shares that differ from plain ones", sum(a != b for a, b in decisions), at_most=0
        ),
        Figure("p of the copy's mark (peer: unmarked)", proof["p_value"], innocent["p_value"], at_most=1e-6),
        Figure("the leak is traced to its licensee", traced["named"] == [licensee], at_least=1),
        Figure("a lapsed licence is refused", lapsed, at_least=1),
    ]


def run() -> list[Figure]:
    clips = read_dataset(MANIFEST, split="eval").clips
    speech, figures = Dataset([clip for clip in clips if clip.path.parts[-3] == "read"]), []
    for recipe in MARKING:
        with (
            TemporaryDirectory() as folder,
            chdir(folder),
            patch.dict(os.environ, VOXSEAL_HOME=f"{folder}/home", VOXSEAL_PASSPHRASE="bench"),
        ):
            own = trained(recipe) + sold(recipe, speech)
        figures += [replace(figure, name=f"{recipe}: {figure.name}") for figure in own]
    return figures
