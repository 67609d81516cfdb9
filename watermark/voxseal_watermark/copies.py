"""A licensee's copy: the marked model, with a pairing of the tracing triggers that is theirs alone."""

import os
import re
from pathlib import Path

import numpy as np

from voxseal_biometrics.checkpoints import checkpoint_for
from voxseal_biometrics.pack import Pack, load_pack
from voxseal_errors import InputError
from voxseal_watermark.packs import write_changed
from voxseal_watermark.workspace import Workspace, appearing


def parent_of(workspace: Path) -> Pack:
    """The marked model, which is what the owner publishes. Its weights name nobody, and must stay at home."""
    owner = Workspace(workspace)
    owner.mark()
    return load_pack(owner.model.absolute())


def make_copy(workspace: Path, licensee: str, out: Path) -> None:
    """Write a pack to `out`, which is new or an empty folder. One licensee always gets the same bytes."""
    if not re.fullmatch("0x[0-9a-fA-F]{40}", licensee):
        raise InputError(f"{licensee!r} is not an address; give 0x and 40 hexadecimal digits")
    if os.path.lexists(out) and (not out.is_dir() or any(out.iterdir())):
        raise InputError(f"{out} is in use; name a new or empty folder")
    owner, parent = Workspace(workspace), parent_of(workspace)
    panels, licensee = owner.panels(), licensee.lower()
    changes = [
        panel.change(owner.fingerprint(number, licensee)) for number, panel in enumerate(panels.tracing, 1)
    ]
    change = owner.mark().strength * np.sum(changes, axis=0)
    with appearing(out) as draft:
        write_changed(parent, checkpoint_for(parent, None), panels.weight_name, change, draft)
        # Before the copy appears, so that there is never one that tracing does not know of.
        owner.note_licensee(licensee)
