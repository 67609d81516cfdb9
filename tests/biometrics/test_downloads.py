import hashlib
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from tqdm import tqdm

from tests.biometrics.model_hub import hub, offer_wheel
from voxseal_biometrics import downloads
from voxseal_biometrics.downloads import WebFile, WheelFile, cached, fetch
from voxseal_biometrics.graphs.runtime import cached_graph, open_session
from voxseal_errors import UnavailableError

CONTENT = b"weights" * 1000
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VOXSEAL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def server():
    with hub({"/good.pt": CONTENT, "/swapped.pt": CONTENT[::-1]}) as running:
        yield running


def kept(cache):
    return [path.name for path in cache.iterdir() if path.suffix != ".lock"]


def test_callers_that_start_together_download_once(server):
    with ThreadPoolExecutor(4) as pool:
        paths = set(pool.map(fetch, [WebFile(f"{server.url}/good.pt", SHA256)] * 4))
    assert [path.read_bytes() for path in paths] == [CONTENT]
    assert server.requests == ["/good.pt"]


def test_a_file_damaged_in_the_cache_is_downloaded_again(server):
    source = WebFile(f"{server.url}/good.pt", SHA256)
    fetch(source).write_bytes(b"rot")
    assert fetch(source).read_bytes() == CONTENT


@pytest.mark.parametrize(("name", "cause"), [("swapped.pt", "SHA-256"), ("absent.pt", "answered 404")])
def test_a_wrong_or_missing_file_is_unavailable_and_nothing_is_kept(server, cache, name, cause):
    with pytest.raises(UnavailableError, match=cause):
        fetch(WebFile(f"{server.url}/{name}", SHA256))
    assert kept(cache) == []


def test_a_download_stops_at_the_size_limit(server, monkeypatch):
    monkeypatch.setattr(downloads, "MAX_BYTES", 100)
    with pytest.raises(UnavailableError, match="more than any model"):
        fetch(WebFile(f"{server.url}/good.pt", SHA256))


def test_a_hub_that_is_down_is_unavailable_and_its_password_is_not_repeated():
    with hub({}) as stopped:
        url = stopped.url.replace("//", "//user:secret@")
    with pytest.raises(UnavailableError, match="ConnectError") as error:
        fetch(WebFile(f"{url}/good.pt", SHA256))
    assert "secret" not in str(error.value)


def test_a_file_is_taken_from_a_wheel_whose_dependencies_cannot_be_had(tmp_path, monkeypatch):
    offer_wheel(monkeypatch, tmp_path / "wheels", "voices", "1.0", {"voices/model.pt": CONTENT})
    assert fetch(WheelFile("voices==1.0", "voices/model.pt", SHA256)).read_bytes() == CONTENT
    with pytest.raises(UnavailableError, match="pip download"):
        fetch(WheelFile("voices==2.0", "voices/other.pt", SHA256))


def test_a_download_prints_nothing_away_from_a_terminal(server, tmp_path, monkeypatch, capfd):
    monkeypatch.setattr("tqdm.tqdm", lambda **options: tqdm(**options | {"delay": 0}))
    offer_wheel(monkeypatch, tmp_path / "wheels", "voices", "1.0", {"voices/model.pt": CONTENT})
    fetch(WheelFile("voices==1.0", "voices/model.pt", SHA256))
    fetch(WebFile(f"{server.url}/good.pt", SHA256))
    assert capfd.readouterr() == ("", "")


def test_a_graph_is_written_again_only_when_one_of_its_sources_changes(tmp_path):
    def graph(source):
        (path := tmp_path / "source.py").write_text(source)
        return cached_graph("graph", lambda target: target.write_text(f"{next(builds)}"), path).read_text()

    builds = count()
    assert [graph("first"), graph("first"), graph("second")] == ["0", "0", "1"]


def test_a_build_that_was_killed_leaves_nothing_that_is_trusted_or_kept(cache):
    killed = (
        "from voxseal_biometrics.downloads import *;"
        "cached('graph', lambda p: (p.write_text('half'), os._exit(9)))"
    )
    assert subprocess.run([sys.executable, "-c", killed]).returncode == 9
    assert cached("graph", lambda path: path.write_text("whole")).read_text() == "whole"
    assert kept(cache) == ["graph"]


def test_a_cache_that_cannot_be_written_says_how_to_name_another(cache):
    cache.write_text("a file")
    with pytest.raises(UnavailableError, match="VOXSEAL_CACHE"):
        cached("graph", lambda path: path.write_text("whole"))


def test_a_damaged_graph_says_to_delete_it():
    with pytest.raises(UnavailableError, match="delete it"):
        open_session(cached("graph.onnx", lambda path: path.write_text("not a graph")), 1)
