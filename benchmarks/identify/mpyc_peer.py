"""MPyC's comparisons, by five parties in processes of their own on loopback. It does not resist a liar."""

import json
import statistics
import subprocess
import sys
from pathlib import Path

from testkit.processes import free_port

SCORES = 10_000


def comparisons_a_second() -> float:
    addresses = [f"-P127.0.0.1:{free_port()}" for _ in range(5)]
    command = [sys.executable, Path(__file__).with_name("mpyc_party.py"), *addresses, "-T1", "--no-log"]
    parties = [
        subprocess.Popen([*command, f"-I{index}", str(SCORES)], stdout=subprocess.PIPE) for index in range(5)
    ]
    seconds, *_ = [json.loads(party.communicate()[0]) for party in parties]
    return SCORES / statistics.median(seconds)
