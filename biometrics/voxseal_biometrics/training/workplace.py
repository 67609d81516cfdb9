"""OUT.training, the folder in which a run keeps what lets it go on after a kill."""

import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from voxseal_biometrics.calibration.recalibrate import require_new
from voxseal_biometrics.evaluation.clips import Clip
from voxseal_errors import InputError

_VERSION = 1


def identity(settings: object, parts: Iterable[Iterable[Clip]]) -> str:
    """Changes with the settings, with any label, and with any recording's place or size."""
    digest = hashlib.sha256(repr((_VERSION, settings)).encode())
    for clips in parts:
        listed = [
            (c.path.resolve(), c.path.stat().st_size, c.speaker, c.text, c.channel, c.span) for c in clips
        ]
        digest.update(repr(listed).encode(errors="replace"))
    return digest.hexdigest()


def beside(out: Path) -> Path:
    return out.with_name(f"{out.name}.training")


@contextmanager
def workplace(out: Path, run: str) -> Iterator[None]:
    """It stays if the block fails. Otherwise its curves move to OUT/curves, and it goes."""
    require_new(out)
    folder = beside(out)
    mine = folder / f"run-{run[:16]}"
    # The mark is the first thing made in it, so that a folder without one is never ours to delete.
    if os.path.lexists(folder) and not mine.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(
            f"{folder} is of a run with other data, recipe, seed or source; "
            "repeat that command to go on with it, delete the folder, or name another --out"
        )
    if folder.is_symlink():
        raise InputError(
            f"{folder} is a link, and a run removes its folder; name an --out on that disk instead"
        )
    mine.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)  # A network's classes and some back ends describe the training speakers' voices.
    try:
        lock = FileLock(mine / "lock").acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"another process is training in {folder}; wait for it, or name another --out"
        ) from None
    with lock:
        try:
            yield
        except BaseException:
            if list(folder.iterdir()) == [mine]:  # Nothing was learned, so the command is free to change.
                shutil.rmtree(folder)
            raise
        for curve in [*folder.rglob("*.csv"), *folder.rglob("*.png")]:
            (out / "curves").mkdir(exist_ok=True)
            shutil.move(curve, out / "curves" / "-".join(curve.relative_to(folder).parts))
        shutil.rmtree(folder)
