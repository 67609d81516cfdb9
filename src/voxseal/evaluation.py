"""What goes with `voxseal.evaluate`: reading a dataset, rendering a report, and metrics for scores from elsewhere."""

from voxseal_biometrics.evaluation.datasets import read_dataset
from voxseal_biometrics.evaluation.metrics import equal_error_rate, measure, min_dcf
from voxseal_biometrics.evaluation.report import render

__all__ = ["equal_error_rate", "measure", "min_dcf", "read_dataset", "render"]
