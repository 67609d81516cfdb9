import click

from voxseal.cli.reports import report_path, write_report


def test_overlapping_runs_get_a_report_each_and_one_that_fails_leaves_none(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with click.Context(click.Command("run")):
        first, second, _failed = (report_path(None) for _ in range(3))
        write_report(second, "second")
        write_report(first, "first")
    written = {file.name: file.read_text() for file in tmp_path.iterdir()}
    assert written == {"voxseal-report.html": "first", "voxseal-report-2.html": "second"}
