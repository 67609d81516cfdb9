"""Selling, buying and tracing a model, against `voxseal up`."""

from contextlib import contextmanager
from pathlib import Path

import voxseal
from benchmarks.interfaces.meters import Command, Function
from benchmarks.interfaces.networks import embedded
from tests.environment import SPEECH

MODEL = "{made[model publish][model]}"
DATA = f"'{SPEECH / 'manifest.csv'}'"
QUESTIONS = f"copy0 --carriers {DATA} --split eval --queries 192"


@contextmanager
def staged(place: Path):
    with embedded(place) as stage:
        Path("terms.txt").write_text("Serve it; do not share it.\n")
        yield stage


def entering(opener):
    def enter():
        with opener():
            pass

    return enter


ROWS = [
    Command("watermark keygen studio{number}"),
    Command(f"watermark embed studio0 campplus {DATA} --split train --quick", repeats=0),
    Command("model publish studio0 --price 0.5 --days 30 --terms terms.txt"),
    Command("model list"),
    Command(f"licence grant {MODEL} {{service}}"),
    Command(f"licence buy {MODEL} --max-price 0.5"),
    Command("licence deliver studio0"),
    Command(f"licence fetch {MODEL} copy{{number}}"),
    Command(f"licence renew {MODEL} --max-price 0.5"),
    Command(f"model show {MODEL}"),
    Command("licence withdraw"),
    Command(f"licence revoke {MODEL} {{service}} --yes"),
    Command(f"licence refund {MODEL}"),
    Command("model adopt copy0 --yes"),
    Command("watermark copy studio0 {service} {new}"),
    Command(f"watermark verify studio0/claim-1.json {QUESTIONS}", repeats=0),
    Command(f"watermark trace studio0 {QUESTIONS}", repeats=0),
    Function("open_market", entering(voxseal.open_market)),
    Function("open_licensor", entering(voxseal.open_licensor)),
    Function("open_licensee", entering(voxseal.open_licensee)),
    Function("stock_in", lambda: voxseal.stock_in("studio0")),
    Function("adopt_model", lambda: voxseal.adopt_model("copy0")),
]
