import json
import shutil
import sys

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


def test_the_whole_job_with_its_exit_statuses(run, imported, marked, speech, tmp_path):
    data, model, licensee = speech / "manifest.csv", imported.pack.folder, "0x" + "e" * 40
    marking = ("embed", "mine", model, data, "--split=train", "--quick", "--module=tests.rigs.foreign:build")
    test = ("--carriers", data, "--split=eval", "--queries=96")
    assert run(*marking)[0] == 2
    assert run("keygen", "mine")[0] == run(*marking)[0] == 0
    assert run("trace", "mine", model, *test)[0] == 2
    assert run("copy", "mine", licensee, "leaked")[0] == 0

    status, proof = run("verify", "mine/claim-1.json", "leaked", *test)
    assert (status, proof["queries"]) == (0, 96) and proof["p_value"] < 1e-6
    assert "mark was found" in (tmp_path / proof["report"]).read_text()
    assert run("verify", "mine/claim-1.json", marked.copies[0].pack.folder, *test)[0] == 1, "another owner's"
    status, traced = run("trace", "mine", "leaked/weights.onnx", *test, "--report=trace.html")
    assert (status, traced["named"]) == (0, [licensee]) and licensee in (tmp_path / "trace.html").read_text()
    assert run("trace", "mine", "leaked", *test, "--set=2")[0] == 2


def test_a_function_in_the_working_folder_can_be_the_suspect(run, marked, speech, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", [*sys.path])
    shutil.copytree(marked.copies[0].pack.folder, "leaked")
    (tmp_path / "their_api.py").write_text("import voxseal\nembed = voxseal.load_model('leaked').embed\n")
    test = ("--carriers", speech / "manifest.csv", "--split=eval", "--queries=96", "--callable")
    assert run("verify", marked.workspace / "claim-1.json", "their_api:embed", *test)[0] == 0
    assert run("verify", marked.workspace / "claim-1.json", "their_api:missing", *test)[0] == 2
    assert run("verify", marked.workspace / "key", "their_api:embed", *test)[0] == 2
