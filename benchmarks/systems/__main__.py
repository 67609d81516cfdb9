"""Try recipes on the `calibrate` speakers: python -m benchmarks.systems NAME|FILE.toml... [--untrained]"""

import argparse

import torch

from benchmarks.systems.row import measured
from testkit import environment
from voxseal_biometrics.training.recipe import find_recipe

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipes", nargs="+")
    parser.add_argument("--untrained", action="store_true", help="also measure the untrained encoder")
    given = parser.parse_args()
    environment.isolate()
    torch.set_num_threads(1)
    for name in given.recipes:
        row = measured(find_recipe(name), "calibrate", untrained=given.untrained)
        rates = (
            f"{key} {row[key]['value']:.1%} ({row[key]['low']:.0%}-{row[key]['high']:.0%})"
            for key in ("clean", "noisy", "untrained", "top_1")
            if key in row
        )
        costs = f"{row['bytes'] / 1e3:,.0f} kB, training {row['training']:.1f} s, in all {row['total']:.1f} s"
        print(f"{name}: EER {', '.join(rates)}, {costs}", flush=True)
