"""What the first of five keepers of version 0.1.0 reads. That version's own code runs in another process."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np

from benchmarks.released import released_environment


class ReleasedKeeper:
    def __init__(self, folder: Path) -> None:
        self._folder, self._environment = folder, os.environ | released_environment(folder)

    def search(self, gallery, probes):
        """Every member's score, for each probe."""
        return np.array(self._call("search", gallery, probes))

    def check(self, templates, probes):
        """Every probe's score, for each template."""
        return np.array(self._call("check", templates, probes))

    def points(self, template, probes):
        """Its share of the template, and its peers' points when the probes are dealt to them in turn as shares."""
        return self._call("points", template, probes)

    def _call(self, *call):
        script = Path(__file__).with_name("released_process.py")
        done = subprocess.run(
            [sys.executable, script],
            input=pickle.dumps(call),
            stdout=subprocess.PIPE,
            cwd=self._folder,
            env=self._environment,
            check=True,
        )
        return pickle.loads(done.stdout)
