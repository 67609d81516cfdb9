"""ONNX Runtime sessions on the CPU, set up the same way for every graph."""

import hashlib
from functools import cache
from pathlib import Path
from typing import TypeAlias

import numpy as np
import onnxruntime

from voxseal_biometrics.downloads import cached
from voxseal_errors import UnavailableError

Session: TypeAlias = onnxruntime.InferenceSession


def open_session(path: Path, threads: int | None) -> Session:
    """A thread-safe session in which one call uses `threads` cores, or all of them."""
    return _open(path, threads, unsigned_weights=_signed_weights_saturate())


@cache
def _signed_weights_saturate() -> bool:
    """Without VNNI, x86 multiplies bytes with an instruction that overflows, which ruins a quantised network.

    Unsigned weights are exact everywhere but take twice as long, so this tries the processor and sees.
    """

    def write(path: Path) -> None:
        from voxseal_biometrics.encoders.quantised import write_identity

        write_identity(path)

    session = _open(cached(f"identity-{writers_hash()}.onnx", write), 1, unsigned_weights=False)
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


def writers_hash() -> str:
    """Changes whenever the encoders' code does, so that a stale graph is never served."""
    sources = sorted(Path(__file__).parent.glob("encoders/*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()[:12]
