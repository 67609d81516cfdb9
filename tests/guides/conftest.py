import pytest


@pytest.fixture(scope="module", autouse=True)
def desk(tmp_path_factory, weights, speech):
    """An empty working folder, with VOXSEAL_HOME beside it."""
    (folder := tmp_path_factory.mktemp("guide") / "desk").mkdir()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setenv("VOXSEAL_HOME", str(folder.with_name("home")))
        patch.setenv("VOXSEAL_WEIGHTS", str(weights["campplus"]))
        yield folder
