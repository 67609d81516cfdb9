"""The directory OUT.training, which holds a run's checkpoints so that it can resume after a kill."""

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
_OTHER_OUT_HINT = "or name another --out"


def run_fingerprint(settings: object, clip_lists: Iterable[Iterable[Clip]]) -> str:
    """A hash that changes with the settings, with any label, and with any recording's path or size."""
    digest = hashlib.sha256(repr((_VERSION, settings)).encode())
    for clips in clip_lists:
        listed = [
            (c.path.resolve(), c.path.stat().st_size, c.speaker, c.text, c.channel, c.span) for c in clips
        ]
        digest.update(repr(listed).encode(errors="replace"))
    return digest.hexdigest()


class RunDirectory:
    """The working directory of the run whose model goes to `out`."""

    def __init__(self, out: Path) -> None:
        self.out = out
        self.path = out.with_name(f"{out.name}.training")

    @contextmanager
    def claim(self, fingerprint: str) -> Iterator[None]:
        """Create or resume the directory, and lock it for the block.

        If the block fails, any checkpoints stay. If it succeeds, the learning curves move to OUT/curves and the
        directory is deleted.
        """
        require_new(self.out)
        marker = self._create(fingerprint)
        try:
            lock = FileLock(marker / "lock").acquire(timeout=0)
        except Timeout:
            raise InputError(
                f"another process is training in {self.path}; wait for it", hint=_OTHER_OUT_HINT
            ) from None
        with lock:
            try:
                yield
            except BaseException:
                # With nothing to resume, the next run is free to use other settings.
                if list(self.path.iterdir()) == [marker]:
                    shutil.rmtree(self.path)
                raise
            for curve in [*self.path.rglob("*.csv"), *self.path.rglob("*.png")]:
                (self.out / "curves").mkdir(exist_ok=True)
                shutil.move(curve, self.out / "curves" / "-".join(curve.relative_to(self.path).parts))
            shutil.rmtree(self.path)

    def _create(self, fingerprint: str) -> Path:
        """Return the run's marker. It is created first, so a directory without one is never ours to delete."""
        path, marker = self.path, self.path / f"run-{fingerprint[:16]}"
        if os.path.lexists(path) and not marker.exists() and (not path.is_dir() or any(path.iterdir())):
            raise InputError(
                f"{path} belongs to a run with other data, recipe, seed or source; "
                "repeat that run to resume it, or delete the folder",
                hint=_OTHER_OUT_HINT,
            )
        if path.is_symlink():
            raise InputError(
                f"{path} is a link, and a run deletes its folder when it ends",
                hint="name an --out on that disk instead",
            )
        marker.mkdir(parents=True, exist_ok=True)
        path.chmod(0o700)  # A classifier's weights and some back ends describe the training speakers' voices.
        return marker
