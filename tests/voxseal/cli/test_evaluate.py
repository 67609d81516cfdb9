import json

import pytest
from click.testing import CliRunner

from voxseal.cli.main import main


@pytest.fixture
def run(speech, weights, tmp_path, monkeypatch):
    """The command, in a folder whose `data` holds three speakers with two clips each."""
    monkeypatch.chdir(tmp_path)
    for name in ("ls1284", "ls237", "ls1320"):
        (folder := tmp_path / "data" / name).mkdir(parents=True)
        for path in sorted((speech / "read" / name).iterdir(), key=lambda path: path.stat().st_size)[:2]:
            (folder / path.name).symlink_to(path)
    settings = {"VOXSEAL_MODEL": "campplus", "VOXSEAL_WEIGHTS": str(weights["campplus"])}
    return lambda *arguments: CliRunner().invoke(main, ["evaluate", *arguments], env=settings)


def test_it_prints_json_shows_progress_and_writes_the_report(run, tmp_path):
    result = run("data", "--json", "--report", "out.html")
    found = json.loads(result.stdout)
    assert (result.exit_code, found["model"], found["report"]) == (0, "campplus", "out.html")
    overall = found["overall"]
    assert (overall["genuine_trials"], overall["impostor_trials"], overall["top_5"]) == (3, 6, None)
    assert overall["eer"]["value"] == 0 < overall["eer"]["high"]
    assert "Probes: 100%" in result.stderr
    assert "<svg" in (tmp_path / "out.html").read_text()


def test_it_keeps_an_earlier_report_and_prints_names_as_plain_text(run, tmp_path):
    (tmp_path / "voxseal-report.html").write_text("mine")
    (tmp_path / "data" / "speakers.csv").write_text("speaker,group\nls1284,a\ab\nls237,a\ab\n")
    result = run("data")
    assert "False rejects" in result.stdout and "group: a?b  2" in result.stdout
    assert (tmp_path / "voxseal-report.html").read_text() == "mine"
    assert (tmp_path / "voxseal-report-2.html").exists()


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["nowhere"], "is missing"),
        (["data", "--report", "data/speakers.csv"], "end its name with .html"),
        (["data", "--report", "nowhere/out.html"], "another place"),
    ],
)
def test_unusable_input_exits_with_2_before_any_audio_is_read(run, arguments, advice):
    result = run(*arguments)
    assert result.exit_code == 2
    assert advice in result.stderr and "Enrollments" not in result.stderr
