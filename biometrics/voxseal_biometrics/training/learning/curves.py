"""The course of an optimisation, as a table and as a picture."""

import csv
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


def write_curves(curves: NDArray[np.float32], beside: Path) -> None:
    """Write NAME.csv and NAME.png from each step's loss and validation error, which is mostly NaN."""
    # Importing it takes most of a second, which a run without a folder is spared.
    from matplotlib.figure import Figure

    with beside.with_suffix(".csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["step", "loss", "validation_error"])
        for step, (loss, error) in enumerate(curves, 1):
            table.writerow([step, f"{loss:.6g}", "" if np.isnan(error) else f"{error:.6g}"])

    steps, validated = np.arange(1, len(curves) + 1), ~np.isnan(curves[:, 1])
    figure = Figure(figsize=(7, 4))
    axes = figure.add_subplot(title=beside.stem, xlabel="Step")
    axes.plot(steps, curves[:, 0], linewidth=0.8, color="C0")
    axes.set_ylabel("Training loss", color="C0")
    if validated.any():
        second = axes.twinx()
        second.plot(steps[validated], curves[validated, 1], "o-", color="C1")
        second.set_ylabel("Error on other speakers", color="C1")
    figure.savefig(beside.with_suffix(".png"))
