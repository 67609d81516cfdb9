import shutil

import numpy as np
import pytest

from voxseal_biometrics.checkpoints import checkpoint_for
from voxseal_biometrics.model import load_model
from voxseal_biometrics.pack import load_pack
from voxseal_errors import InputError
from voxseal_node.chain.models import model_id
from voxseal_watermark.copies import make_copy, parent_of, write_updated_pack
from voxseal_watermark.workspace import Workspace


def test_copies_have_their_parents_id_which_is_not_the_unmarked_models(marked, imported):
    assert (
        {model_id(copy) for copy in marked.copies}
        == {model_id(parent_of(marked.workspace))}
        != {model_id(imported)}
    )
    assert len({copy.pack.own_weights.read_bytes() for copy in marked.copies}) == 3


def test_a_copy_keeps_the_unmarked_models_embeddings_and_another_copys_scores(marked, imported, carriers):
    before, first, second = (
        np.array([*map(model.embed, carriers)]) for model in (imported, *marked.copies[:2])
    )
    assert (
        np.mean((before * first).sum(1) / np.linalg.norm(before, axis=1) / np.linalg.norm(first, axis=1))
        > 0.985
    )
    template = marked.copies[0].template(carriers[:1])
    assert np.abs(first @ template - second @ template).max() < 0.05


def test_one_licensee_always_gets_the_same_files_and_no_secret(marked, tmp_path):
    make_copy(marked.workspace, "0x" + "A" * 40, tmp_path)
    again, first = (
        {f.name: f.read_bytes() for f in d.iterdir()} for d in (tmp_path, marked.copies[0].pack.folder)
    )
    assert again == first and Workspace(marked.workspace).licensees() == marked.licensees
    assert set(again) == {"pack.json", "weights.onnx", "projection.safetensors", "activations.safetensors"}


def test_a_copy_with_other_weights_is_refused(marked, tmp_path):
    shutil.copytree(marked.copies[0].pack.folder, tmp_path / "copy")
    shutil.copy(marked.copies[1].pack.own_weights, tmp_path / "copy")
    with pytest.raises(InputError, match="not the file that its pack names"):
        load_model(tmp_path / "copy")


def test_no_copy_is_made_for_a_bad_address_or_over_something(marked, tmp_path):
    (tmp_path / "mine").write_text("kept")
    with pytest.raises(InputError, match="not an address"):
        make_copy(marked.workspace, "../key", tmp_path / "copy")
    with pytest.raises(InputError, match="in use"):
        make_copy(marked.workspace, "0x" + "d" * 40, tmp_path)
    with pytest.raises(InputError, match="holds no marked model"):
        make_copy(tmp_path, "0x" + "d" * 40, tmp_path / "copy")
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("name", "weight", "shape"),
    [("campplus", "xvector.dense.linear.weight", (192, 1024)), ("ge2e", "linear.weight", (256, 256))],
)
def test_a_built_in_models_copy_is_served_from_its_own_weights(
    weights, carriers, tmp_path, name, weight, shape
):
    parent = load_model(name, weights[name], "cpu")
    change = np.random.default_rng(0).normal(scale=0.02, size=shape)
    write_updated_pack(
        load_pack(name), checkpoint_for(parent.pack, weights[name]), weight, change, tmp_path / "copy"
    )
    copy = load_model(tmp_path / "copy", weights[name], "cpu")
    assert model_id(copy) == model_id(parent)
    assert 0.01 < np.linalg.norm(copy.embed(carriers[0]) - parent.embed(carriers[0])) < 1.2
