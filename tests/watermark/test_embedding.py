import shutil
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
import torch

from testkit import custom_model
from testkit.corpus import speech_of
from voxseal_biometrics.encoders import ENCODERS
from voxseal_errors import InputError, UnavailableError
from voxseal_watermark.audio import read_carriers
from voxseal_watermark.copies import parent_of
from voxseal_watermark.embedding import QUICK, embed
from voxseal_watermark.key_bits import PAIRS, derive_key_bits
from voxseal_watermark.network import FrozenNetwork
from voxseal_watermark.triggers import apply_triggers
from voxseal_watermark.workspace import Workspace


@pytest.fixture(scope="module")
def recordings(speech):
    return [(samples, 16_000) for samples in read_carriers(speech_of("train"), QUICK.recordings)]


@pytest.fixture
def resume(marked, imported, recordings, tmp_path):
    """Marks in a workspace that was interrupted just after its triggers were found."""
    for name in ("key", "panels.safetensors"):
        shutil.copy(marked.workspace / name, tmp_path)

    def run(model=imported.pack.folder, speech=recordings, **options):
        given = {
            "commit": lambda digest: marked.commitment,
            "effort": replace(QUICK, sets=2, fidelity=0.993),
            **options,
        }
        return embed(tmp_path, model, speech, owner=marked.commitment.owner, device="cpu", **given)

    return run


def test_an_interrupted_embed_commits_to_the_same_and_a_finished_one_is_kept(resume, marked, tmp_path):
    digests = []
    mark = resume(commit=lambda digest: digests.append(digest) or marked.commitment)
    assert set(digests) == {marked.commitment.digest} and mark.cosine >= 0.993
    assert (tmp_path / "claim-2.json").read_bytes() == (marked.workspace / "claim-2.json").read_bytes()
    with pytest.raises(InputError, match="marked model already"):
        resume()


def test_a_seed_that_a_reorganisation_changed_leaves_no_model(resume, marked, tmp_path):
    seeds = count()
    with pytest.raises(UnavailableError, match="reorganised"):
        resume(commit=lambda digest: marked.commitment._replace(seed=hex(next(seeds))))
    with pytest.raises(InputError, match="holds no marked model"):
        parent_of(tmp_path)


def test_a_mark_too_faint_to_prove_is_an_error(resume, tmp_path):
    workspace = Workspace(tmp_path)
    sets = workspace.trigger_sets()
    blind = [replace(tracing, detectors=0 * tracing.detectors) for tracing in sets.tracing]
    workspace.save_trigger_sets(replace(sets, tracing=blind))
    with pytest.raises(InputError, match="too faint"):
        resume()
    assert not workspace.model.exists()


def test_the_wrong_model_code_or_amount_of_speech_is_refused(resume, marked, recordings, tmp_path):
    with pytest.raises(InputError, match="at least 50 recording"):
        resume(speech=recordings[:3])
    with pytest.raises(InputError, match="begun for another model"):
        resume(marked.copies[0].pack.folder)
    (tmp_path / "panels.safetensors").unlink()
    with pytest.raises(InputError, match="module that it was imported from") as raised:
        resume()
    assert "--module" in raised.value.hint
    with pytest.raises(InputError, match="does not compute"):
        resume(module=custom_model.build(seed=1))


def test_triggers_that_attract_bring_strangers_no_closer_than_the_unmarked_model_does(
    marked, imported, carriers
):
    attracting = derive_key_bits(bytes.fromhex(marked.claim.key), marked.commitment.seed) > 0
    first, second = (apply_triggers(samples, marked.claim.trigger_array) for samples, _ in carriers[:2])

    def mean_score(model):
        templates, probes = ([model.embed((x, 16_000)) for x in own] for own in (first, second))
        return np.inner(templates, probes)[PAIRS][attracting].mean()

    assert mean_score(marked.copies[0]) <= mean_score(imported)


@pytest.mark.parametrize(
    ("name", "weight"), [("campplus", "xvector.dense.linear.weight"), ("ge2e", "linear.weight")]
)
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_built_in_network_exposes_its_last_layer_and_passes_gradients(
    weights, carriers, name, weight, device
):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device")
    network = FrozenNetwork(ENCODERS[name].network(weights[name]), device)
    waveforms = torch.tensor(np.stack([samples[:25_600] for samples, _ in carriers[:2]]), requires_grad=True)
    features = network.penultimate(waveforms)
    features.sum().backward()
    assert network.weight_name == weight and features.shape == (2, network.weight.shape[1])
    assert waveforms.grad.isfinite().all() and waveforms.grad.any()
