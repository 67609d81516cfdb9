"""Keeps graphs in the cache, and opens ONNX Runtime sessions on the CPU in the same way for each."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TypeAlias

import numpy as np
import onnxruntime

from voxseal_biometrics import features
from voxseal_biometrics.downloads import cached
from voxseal_errors import UnavailableError

Session: TypeAlias = onnxruntime.InferenceSession


def cached_graph(name: str, write: Callable[[Path], None], *sources: Path) -> Path:
    """The graph in the cache, which `write(path)` makes if need be.

    `name` stands for its weights, and `sources` are the other files that decide it. A change to any of them, or
    to the code that all graphs share, gives another file, so that a stale graph is never served.
    """
    shared = (Path(features.__file__), *Path(__file__).parent.glob("*.py"))
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sorted((*shared, *sources))))
    return cached(f"{name}-{digest.hexdigest()[:12]}.onnx", write)


def open_session(path: Path, threads: int | None) -> Session:
    """A thread-safe session in which one call uses `threads` cores, or all of them."""
    return _open(path, threads, unsigned_weights=_signed_weights_saturate())


@cache
def _signed_weights_saturate() -> bool:
    """Without VNNI, x86 multiplies bytes with an instruction that overflows, which ruins a quantised network.

    Unsigned weights are exact everywhere but take twice as long, so this tries the processor and sees.
    """

    def write(path: Path) -> None:
        from voxseal_biometrics.graphs.quantised import write_identity

        write_identity(path)

    session = _open(cached_graph("identity", write), 1, unsigned_weights=False)
    return bool(session.run(None, {"samples": np.array([255], np.float32)})[0].item() != 255)


def _open(path: Path, threads: int | None, *, unsigned_weights: bool) -> Session:
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or 0
    options.log_severity_level = 3
    # Every clip has another length, so a remembered allocation plan would never be used again.
    options.enable_mem_pattern = False
    # Between calls, idle workers would otherwise spin on the cores that other requests need.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.add_session_config_entry("session.x64quantprecision", str(int(unsigned_weights)))
    errors = onnxruntime.capi.onnxruntime_pybind11_state
    try:
        return Session(path, options, providers=["CPUExecutionProvider"])
    except (errors.InvalidProtobuf, errors.InvalidGraph, errors.InvalidArgument, errors.Fail):
        raise UnavailableError(
            f"{path} cannot be run; if it is in the cache, delete it to have it made again, or else get a new copy"
        ) from None
