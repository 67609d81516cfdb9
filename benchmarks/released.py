"""Version 0.1.0, taken from this repository's history, as a peer that runs in processes of its own."""

import io
import shutil
import subprocess
import tarfile
from pathlib import Path

from testkit.environment import CACHE, ROOT

VERSION, COMMIT = "0.1.0", "5a301a6"


def released_environment(folder: Path) -> dict[str, str]:
    """Under these variables, Python and the `voxseal` command run that version, unpacked into `folder`."""
    archive = subprocess.run(["git", "archive", COMMIT], cwd=ROOT, capture_output=True, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder / "source", filter="data")
    if (CACHE / "models").exists():  # A copy, as it caches graphs in another form.
        shutil.copytree(CACHE / "models", folder / "cache")
    return {"PYTHONPATH": str(folder / "source"), "VOXSEAL_CACHE": str(folder / "cache")}
