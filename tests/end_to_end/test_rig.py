import os
import select
import signal
import subprocess
import sys

from testkit.environment import ROOT

PARENT = """
import os, pathlib, signal, sys
from testkit.processes import Family
family = Family(pathlib.Path(sys.argv[1]))
family.program("child", ["sleep", "600"], pass_fds=[int(sys.argv[2])]).start(wait=False)
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_local_network_does_not_outlive_a_parent_that_is_killed(tmp_path):
    reading, held = os.pipe()
    parent = subprocess.run([sys.executable, "-c", PARENT, tmp_path, str(held)], cwd=ROOT, pass_fds=[held])
    os.close(held)
    with os.fdopen(reading, "rb") as pipe:
        assert parent.returncode == -signal.SIGKILL
        assert select.select([pipe], [], [], 30)[0] and pipe.read() == b"", "the child still holds the pipe"
