import json
import shutil
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from voxseal.cli.main import main


@pytest.fixture
def run(embedded, tmp_path, monkeypatch):
    """The exit status and the JSON."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VOXSEAL_HOME", str(embedded.home))

    def invoke(*arguments):
        result = CliRunner().invoke(
            main, ["watermark", *map(str, arguments), "--json"], catch_exceptions=False
        )
        return result.exit_code, json.loads(result.stdout)

    return invoke


def test_exit_statuses_tell_a_finding_from_none_and_from_a_mistake(run, imported, marked, speech):
    data, model = speech / "manifest.csv", imported.pack.folder
    test, leaked = ("--carriers", data, "--split=eval", "--queries=96"), marked.copies[0].pack.own_weights
    assert run("embed", "keyless", model, data, "--module=testkit.custom_model:build")[0] == 2
    assert run("verify", marked.workspace / "claim-1.json", model, *test)[0] == 1

    status, traced = run("trace", marked.workspace, leaked, *test)
    assert (status, traced["named"], traced["queries"]) == (0, marked.licensees[:1], 96)
    assert set(traced["p_values"]) == set(marked.licensees) and Path(traced["report"]).exists()
    assert run("trace", marked.workspace, leaked, *test, "--set=3")[0] == 2

    shutil.copytree(marked.workspace, "unsold", ignore=shutil.ignore_patterns("licensees*"))
    assert run("trace", "unsold", leaked, *test)[0] == 2


def test_a_function_in_the_working_folder_can_be_the_suspect(run, marked, speech, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", [*sys.path])
    shutil.copytree(marked.copies[0].pack.folder, "leaked")
    (tmp_path / "their_api.py").write_text("import voxseal\nembed = voxseal.load_model('leaked').embed\n")
    test = ("--carriers", speech / "manifest.csv", "--split=eval", "--queries=96", "--callable")
    assert run("verify", marked.workspace / "claim-1.json", "their_api:embed", *test)[0] == 0
    assert run("verify", marked.workspace / "claim-1.json", "their_api:missing", *test)[0] == 2
    assert run("verify", marked.workspace / "key", "their_api:embed", *test)[0] == 2


def test_a_suspect_that_raises_is_bad_input_and_its_message_is_not_repeated(
    run, marked, speech, tmp_path, monkeypatch
):
    monkeypatch.setattr("sys.path", [*sys.path])
    (tmp_path / "broken_api.py").write_text("def embed(recording):\n    raise KeyError(recording)\n")
    test = ("--carriers", speech / "manifest.csv", "--split=eval", "--queries=96", "--callable")
    status, result = run("trace", marked.workspace, "broken_api:embed", *test)
    assert status == 2 and result["message"].endswith(f"raised KeyError at {tmp_path / 'broken_api.py'}:2")
