"""Trains speaker-recognition systems from recipes. It needs the `train` extra, and serving never imports it.

A recipe names a front end, an encoder and a back end (`recipe`, `components`, `registry`). The methods are in
`preprocessing`, `features`, `classical`, `neural` and `scoring`, and `trainer` is the gradient descent that they
share. `pipeline.train` runs a whole training, and is the place to start reading.
"""

from importlib.util import find_spec

from voxseal_errors import UnavailableError

_EXTRA_MODULES = ("torch", "onnxscript", "matplotlib", "pywt", "sklearn")

if _missing := [name for name in _EXTRA_MODULES if not find_spec(name)]:
    raise UnavailableError(
        f"training and trained systems need {', '.join(_missing)}; "
        "in your clone of Voxseal, run: pip install '.[train]'"
    )
