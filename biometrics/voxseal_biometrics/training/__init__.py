"""Speaker-recognition systems to train and compare. It needs the `train` extra, and serving never imports it."""

from importlib.util import find_spec

from voxseal_errors import UnavailableError

if not all(map(find_spec, ("hmmlearn", "matplotlib", "pywt", "sklearn"))):
    raise UnavailableError("training and trained systems need more packages: pip install 'voxseal[train]'")
