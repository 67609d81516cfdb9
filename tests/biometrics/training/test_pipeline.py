"""Training as a user does it, on the least speech that it takes. benchmarks/systems_sold.py is the full story."""

import io
import json
import shutil
from contextlib import redirect_stderr
from dataclasses import replace
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

import voxseal
from testkit import custom_model
from testkit.corpus import speech_of
from testkit.simulator import Simulator
from voxseal.cli.main import main
from voxseal_biometrics.calibration.recalibrate import by_speaker
from voxseal_biometrics.evaluation.datasets import read_dataset
from voxseal_biometrics.pack import load_pack
from voxseal_biometrics.training import pipeline
from voxseal_biometrics.training.corpus import Corpus
from voxseal_biometrics.training.scoring.plda import Plda
from voxseal_biometrics.training.sources import load_source_model
from voxseal_biometrics.training.system import System
from voxseal_errors import InputError
from voxseal_node.chain.models import licensed_by, model_id
from voxseal_node.mpc import sharing
from voxseal_node.protocol.attempts import Outcome
from voxseal_node.protocol.verification import compare_voice, decide
from voxseal_node.storage import files
from voxseal_watermark import embedding, verification
from voxseal_watermark.claims import read_claim
from voxseal_watermark.copies import make_copy, parent_of
from voxseal_watermark.embedding import QUICK
from voxseal_watermark.workspace import keygen

OWNER, LICENSEE = "0x" + "a" * 40, "0x" + "b" * 40
RECIPES = {
    "neural": "front_end = ['mfcc', 'standardisation']\n"
    "encoder = { name = 'x-vector', channels = 48, width = 96, steps = 20, batch = 16 }",
    "ivector": "front_end = ['mfcc']\nencoder = { name = 'ivector', components = 8, width = 64, iterations = 2 }\n"
    "back_end = { name = 'plda', dimensions = 24 }",
    "fusion": "fuse = ['cosine', 'plda']",
}


@pytest.fixture(scope="module")
def data(speech, tmp_path_factory):
    """Twenty-six readers to learn from, twelve for thresholds, and a row that must never be opened."""
    folder = tmp_path_factory.mktemp("data")
    readers = [own for own in by_speaker(speech_of("train").clips) if own[3:] and own[0].speaker[:2] == "ls"]
    (folder / "eval.wav").write_text("not audio")
    rows = [f"{clip.path},{clip.speaker},train,2" for own in readers[:26] for clip in own[:4]]
    rows += [f"{clip.path},{clip.speaker},calibrate,2" for clip in custom_model.few_clips()]
    (folder / "speech.csv").write_text("\n".join(["path,speaker,split,end", *rows, "eval.wav,x,eval,"]))
    for name, text in RECIPES.items():
        (folder / f"{name}.toml").write_text(f"[{name}]\n{text}")
    return folder


def run(*arguments, status=0):
    result = CliRunner().invoke(main, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == status and "Unusable" not in result.stderr, result.output
    return json.loads(result.stdout)


def train(data, recipe, out, *more, status=0):
    options = "--recipe", data / f"{recipe}.toml", "--out", out, "--false-accepts=10%", "--device=cpu"
    return run("train", data / "speech.csv", *options, *more, status=status)


def interrupt(*_, **__):
    raise KeyboardInterrupt


def accepted_on_shares(model, template, probe):
    def keeper(participant, *shares):
        passed = yield from compare_voice(participant, *shares, threshold)
        return (yield from decide(participant, passed))

    simulator, threshold = Simulator(), sharing.round_threshold(model.threshold, model.dimension)
    templates = sharing.share_template(template, degree=1, keepers=5)
    probes = sharing.deal(sharing.round_vector(probe), 1, 5).astype("int64")
    conversations = map(keeper, simulator.participants(), templates, probes)
    (outcome,) = set(simulator.run(dict(enumerate(conversations))).values())
    return outcome is Outcome.ACCEPTED


@pytest.mark.parametrize("recipe", ["neural", "ivector"])
def test_a_trained_pack_is_marked_licensed_and_checked_on_shares_with_no_code(
    data, tmp_path, recipe, alice, mallory
):
    pack, studio = train(data, recipe, tmp_path / "mine")["pack"], tmp_path / "studio"
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]
    assert any((tmp_path / "mine").glob("curves/*.png")) == (recipe == "neural")
    assert ("curvature" in load_pack(pack).projection()) == (recipe == "ivector")

    keygen(studio)
    (studio / "key").write_bytes(bytes(range(32)))
    commitment = SimpleNamespace(number=1, owner=OWNER, time=0, seed="0x" + "1" * 64, correction=1)

    def commit(digest):
        commitment.digest = digest
        return commitment

    effort = replace(QUICK, recordings=50, clips=160, steps=10, draws=3, fidelity=0.5)
    carriers = [clip.path for clip in speech_of("train").clips if "cohort" in clip.path.parts]
    embedding.embed(studio, pack, carriers, owner=OWNER, commit=commit, device="cpu", effort=effort)
    make_copy(studio, LICENSEE, tmp_path / "copy")
    copy = voxseal.load_model(tmp_path / "copy", device="cpu", threads=1)
    proof = verification.verify(
        read_claim(studio / "claim-1.json"), commitment, copy, alice.probes[:3], queries=48
    )
    assert proof.findings[0].p_value < 1e-6

    template = copy.template(alice.enrollment[:1])
    assert accepted_on_shares(copy, template, copy.embed(alice.enrollment[1]))
    assert not accepted_on_shares(copy, template, copy.embed(mallory.probes[0]))
    (product, sold), (_, bought) = (licensed_by(OWNER, each) for each in (parent_of(studio), copy.pack))
    assert model_id(sold) == model_id(bought)
    files.write_message(tmp_path / "copy" / "pack.json", bought.manifest)
    assert f"0x{load_source_model(tmp_path / 'copy').product}" == product
    if recipe == "neural":
        (tmp_path / "other.toml").write_text("[other]\n" + RECIPES[recipe].replace("mfcc", "lfcc"))
        with pytest.raises(InputError, match="other features"):
            voxseal.train(data / "speech.csv", tmp_path / "other.toml", source=pack, out=tmp_path / "other")


def test_a_model_adapted_from_a_licensed_one_needs_the_same_licence(data, tmp_path, weights):
    product, pack = licensed_by(OWNER, load_pack("ge2e"))
    shutil.copytree(pack.folder, tmp_path / "bought")
    files.write_message(tmp_path / "bought" / "pack.json", pack.manifest)
    recipe = pipeline.Recipe(name="adapted", encoder={"name": "ge2e", "steps": 1, "batch": 8, "seconds": 0.5})
    options = {"source": tmp_path / "bought", "weights": weights["ge2e"], "rate": 0.1, "device": "cpu"}
    adapted = voxseal.train(data / "speech.csv", recipe, out=tmp_path / "mine", **options).calibration.pack
    assert (adapted.description.encoder, f"0x{adapted.description.product}") == ("ge2e", product)
    assert adapted.description.checkpoint_sha256 != pack.description.checkpoint_sha256


def test_a_system_resumes_compares_evaluates_and_says_why_it_cannot_be_served(
    data, tmp_path, monkeypatch, alice, mallory
):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(pipeline, "fit_threshold", interrupt)
        voxseal.train(data / "speech.csv", data / "fusion.toml", out=tmp_path / "mine", rate=0.1)
    assert (
        "other data, recipe, seed"
        in train(data, "fusion", tmp_path / "mine", "--seed=1", status=2)["message"]
    )
    monkeypatch.setattr(Plda, "fit", interrupt)
    mine = train(data, "fusion", tmp_path / "mine")["system"]

    run("compare", *alice.enrollment[:2], "--model", mine)
    score = run("compare", alice.enrollment[0], mallory.probes[0], "--model", mine, status=1)["score"]
    rows = [f"{path},alice" for path in alice.enrollment[:2]] + [f"{mallory.probes[0]},mallory"]
    (tmp_path / "few.csv").write_text("\n".join(["path,speaker", *rows]))
    evaluation = voxseal.evaluate(tmp_path / "few.csv", voxseal.load_system(mine))
    assert evaluation.overall.impostor == pytest.approx([score], abs=1e-6)
    assert (
        run("evaluate", tmp_path / "few.csv", "--model", mine, "--report", tmp_path / "r.html")["overall"][
            "eer"
        ]["value"]
        == 0
    )

    assert (
        "adds the scores of several"
        in run("model", "calibrate", data / "speech.csv", "--false-accepts=10%", "--model", mine, status=2)[
            "message"
        ]
    )
    with (tmp_path / "mine" / "system.safetensors").open("ab") as file:
        file.write(b"0")
    with pytest.raises(InputError, match="not the file that"):
        voxseal.load_system(mine)


def test_it_reports_the_splits_that_it_uses_and_not_that_all_were_read(data, tmp_path, monkeypatch):
    monkeypatch.setattr(pipeline, "load_corpus", lambda *_, **__: (Corpus([]), []))
    monkeypatch.setattr(System, "fit", interrupt)
    dataset, notes = read_dataset(data / "speech.csv"), []
    with pytest.raises(KeyboardInterrupt):
        voxseal.train(dataset, "plda", out=tmp_path / "mine", rate=0.1, tell=notes.append)
    (all_were_read,) = (note for note in dataset.notes if "split" in note)
    assert all_were_read not in notes and any("Using the split train" in note for note in notes)


@pytest.mark.parametrize(("terminal", "tell"), [(True, print), (False, print), (True, None)])
def test_progress_bars_are_shown_only_when_asked_for_at_a_terminal(
    data, tmp_path, monkeypatch, terminal, tell
):
    monkeypatch.setattr(pipeline, "write_system_pack", interrupt)
    stderr = io.StringIO()
    stderr.isatty = lambda: terminal
    with redirect_stderr(stderr), pytest.raises(KeyboardInterrupt):
        voxseal.train(data / "speech.csv", data / "neural.toml", out=tmp_path / "mine", rate=0.1, tell=tell)
    assert ("20/20" in stderr.getvalue()) == (terminal and tell is not None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "--recipe"),
        (["--recipe=pruned"], "name its folder with --from"),
        (["--recipe=curriculum"], "with --unlabelled"),
        (["--recipe=fine-tuned", "--from=ge2e"], "holds no x-vector"),
        (["--recipe=plda"], "impostor trials"),
        (["--recipe=plda", "--split=dev"], "no split 'dev'"),
        (["--recipe=plda", "--from=ge2e"], "no neural encoder"),
        (["--recipe=plda", "--false-accepts=10%", "--noises=nowhere"], "nowhere"),
        (["--recipe=plda", "--false-accepts=10%", "--out=."], "exists"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_is_written(
    data, tmp_path, monkeypatch, weights, arguments, message
):
    monkeypatch.chdir(tmp_path)
    assert (
        message
        in run("train", data / "speech.csv", "--weights", weights["ge2e"], *arguments, status=2)["message"]
    )
    assert not any(tmp_path.iterdir())
