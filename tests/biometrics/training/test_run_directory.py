import pytest

from voxseal_biometrics.training.run_directory import RunDirectory
from voxseal_errors import InputError


def test_a_folder_or_a_link_that_is_not_the_runs_own_is_left_alone(tmp_path):
    (notes := tmp_path / "a.training" / "notes.txt").parent.mkdir()
    notes.write_text("mine")
    (tmp_path / "empty").mkdir()
    (tmp_path / "b.training").symlink_to(tmp_path / "empty")
    for out, cause in (("a", "other data"), ("b", "is a link")):
        with pytest.raises(InputError, match=cause), RunDirectory(tmp_path / out).claim("run"):
            pass
    assert notes.read_text() == "mine" and not any((tmp_path / "empty").iterdir())


def test_it_is_private_to_one_run_outlasts_a_failure_and_leaves_only_its_curves(tmp_path):
    out = tmp_path / "mine"
    with pytest.raises(InputError, match="another process"), RunDirectory(out).claim("run"):
        assert RunDirectory(out).path.stat().st_mode & 0o077 == 0
        (RunDirectory(out).path / "loss.csv").write_text("step")
        with RunDirectory(out).claim("run"):
            pass
    with RunDirectory(out).claim("run"):
        out.mkdir()
    assert sorted(tmp_path.rglob("*")) == [out, out / "curves", out / "curves" / "loss.csv"]
