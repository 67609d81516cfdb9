"""Only `embed` needs the `train` extra: every other command runs with the extras hidden."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from onnx import TensorProto, helper, save

from testkit.environment import HIDE_THE_EXTRAS
from voxseal_biometrics.model import load_model
from voxseal_biometrics.pack import load_pack
from voxseal_watermark.copies import write_updated_pack
from voxseal_watermark.workspace import Workspace


@pytest.fixture
def run(embedded, tmp_path):
    """Checks the exit status, and gives the JSON."""
    (tmp_path / "sitecustomize.py").write_text(HIDE_THE_EXTRAS, encoding="utf-8")
    environment = os.environ | {"PYTHONPATH": str(tmp_path), "VOXSEAL_HOME": str(embedded.home)}

    def run(*arguments, status=0):
        command = [sys.executable, "-c", "from voxseal.cli.main import main; main()", "watermark"]
        command += [*map(str, arguments), "--json"]
        result = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True)
        assert result.returncode == status, result.stderr
        assert b"%|" not in result.stderr, "a progress bar was drawn off a terminal"
        return json.loads(result.stdout)

    return run


@pytest.fixture
def options(speech):
    return "--carriers", speech / "manifest.csv", "--split=eval", "--queries=96"


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_key_is_made_and_embed_says_how_to_get_torch(run, speech):
    run("keygen", "studio")
    refusal = run("embed", "studio", "ge2e", speech / "manifest.csv", "--module=mine:build", status=4)
    assert "pip install '.[train]'" in refusal["message"]


def test_a_copy_is_made_verified_as_a_pack_and_traced_as_an_onnx_file(run, marked, options, tmp_path):
    run("copy", marked.workspace, marked.licensees[0], "copy")
    assert files_in(tmp_path / "copy") == files_in(marked.copies[0].pack.folder)
    proof = run("verify", marked.workspace / "claim-1.json", "copy", *options)
    assert proof["named"] == [marked.commitment.owner]
    assert b"data:image/png" in (tmp_path / proof["report"]).read_bytes()
    assert run("trace", marked.workspace, "copy/weights.onnx", *options)["named"] == marked.licensees[:1]


def test_an_endpoint_is_traced(run, serve, marked, options):
    url = serve(lambda form: (200, json.dumps({"embedding": marked.copies[1].embed(form["audio"]).tolist()})))
    assert run("trace", marked.workspace, url, *options)["named"] == marked.licensees[1:2]


def test_an_unrelated_onnx_file_that_takes_filter_banks_is_tested(run, marked, options, tmp_path):
    features = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["batch", "frames", 80])
    peaks = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
    graph = helper.make_graph(
        [helper.make_node("ReduceMax", ["x"], ["y"], axes=[1])], "g", [features], [peaks]
    )
    save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=9),
        tmp_path / "other.onnx",
    )
    verdict = run("trace", marked.workspace, "other.onnx", *options, status=1)
    assert (verdict["named"], verdict["queries"], verdict["refused"]) == ([], 96, 0)


def test_a_built_in_model_is_copied(run, marked, weights, carriers, tmp_path):
    """Marking ge2e would take minutes, so it borrows the trigger sets, padded to its 256 outputs."""
    workspace = Workspace(shutil.copytree(marked.workspace, tmp_path / "studio"))
    shutil.rmtree(workspace.model)
    write_updated_pack(
        load_pack("ge2e"), weights["ge2e"], "linear.weight", np.zeros((256, 256)), workspace.model
    )
    sets = workspace.trigger_sets()
    padded = [
        replace(
            own,
            shifts=np.pad(own.shifts, ((0, 0), (0, 160))),
            common_shift=np.pad(own.common_shift, (0, 160)),
        )
        for own in sets.tracing
    ]
    workspace.save_trigger_sets(replace(sets, weight_name="linear.weight", ownership=padded, tracing=padded))

    run("copy", "studio", marked.licensees[0], "copy")
    parent, copy = (load_model(folder, device="cpu") for folder in (workspace.model, tmp_path / "copy"))
    assert copy.description_hash == parent.description_hash
    assert not np.array_equal(copy.embed(carriers[0]), parent.embed(carriers[0]))
