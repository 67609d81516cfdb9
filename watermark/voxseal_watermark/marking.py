"""Marks a model. The order of the steps is what makes a proof worth anything:

1. find the triggers, and keep them;
2. commit to them and to the keys, and only then learn the seed;
3. toss the pairing, and write it as strongly as keeps embeddings faithful;
4. see that every panel can be read back from a copy.
"""

import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from torch import nn

from voxseal_biometrics.audio import RATE, Samples
from voxseal_biometrics.checkpoints import Weights, checkpoint_for
from voxseal_biometrics.encoders import ENCODERS
from voxseal_biometrics.encoders.devices import choose_device
from voxseal_biometrics.importing import computes_the_same, recipe_in
from voxseal_biometrics.model import Model, load_model
from voxseal_biometrics.pack import IMPORTED, load_pack
from voxseal_errors import AudioError, InputError, UnavailableError
from voxseal_watermark.carriers import Speech, read_carriers
from voxseal_watermark.claims import Claim, Commitment, digest_of, hash_of_set
from voxseal_watermark.fitting import Effort, fit_panels
from voxseal_watermark.host import Host
from voxseal_watermark.packs import Change, write_changed
from voxseal_watermark.pairing import PANEL, Coins, toss
from voxseal_watermark.questioning import question
from voxseal_watermark.significance import Null
from voxseal_watermark.suspects import open_suspect
from voxseal_watermark.verdicts import LEVEL
from voxseal_watermark.workspace import Mark, Panels, Workspace, appearing
from voxseal_watermark.writing import Panel

FIDELITY = 0.993
"""The least mean cosine on held-out speech. It leaves room for 0.99 on other people's."""
GE2E_FIDELITY = 0.98
"""Its last layer has a quarter of campplus's inputs, and at FIDELITY two sets would be too faint."""
MIN_RECORDINGS = 50
_MAX_HELD_OUT = 60
_MAX_NAME = 100
_MAX_TRIALS = 12


def keygen(workspace: str | os.PathLike[str]) -> None:
    """Make a new private folder that holds a new key."""
    Workspace(Path(workspace)).create()


def embed(
    workspace: str | os.PathLike[str],
    model: str | os.PathLike[str],
    speech: Speech,
    *,
    owner: str,
    commit: Callable[[str], Commitment],
    name: str | None = None,
    weights: Weights = None,
    module: nn.Module | None = None,
    device: str = "auto",
    effort: Effort = Effort(),  # noqa: B008 (frozen)
) -> Mark:
    """`commit(digest)` commits from the address `owner` and waits for the seed; it may be called again.

    An imported model needs its torch `module`, and a trained one does not. After an interruption, the same
    call goes on from step 2.
    """
    home, pack, device = Workspace(Path(workspace)), load_pack(model), choose_device(device)
    secret, name = home.key("triggers"), name or f"{pack.name}-marked"[-_MAX_NAME:]
    if home.mark_file.exists():
        raise InputError(f"{workspace} holds a marked model already; make a new workspace with keygen")
    if len(name) > _MAX_NAME:
        raise InputError(f"a model's name has at most {_MAX_NAME} characters; choose a shorter one")
    checkpoint = checkpoint_for(pack, weights)
    unmarked = load_model(model, weights, "cpu")
    carriers = read_carriers(speech, effort.recordings, at_least=MIN_RECORDINGS)
    held_out = carriers[: min(len(carriers) // 5, _MAX_HELD_OUT)]
    carriers = carriers[len(held_out) :]

    if not home.panels_file.exists():
        host = Host(_network(unmarked, checkpoint, module), device)
        home.keep_panels(fit_panels(host, unmarked, carriers, effort, secret))
    panels = home.panels()
    if panels.unmarked != pack.description_hash.hex():
        raise InputError(f"{workspace} was begun for another model; name that one, or make a new workspace")
    if len(panels.ownership) != effort.sets:
        raise InputError(
            f"{workspace} was begun with {len(panels.ownership)} sets; keep that, or make a new one"
        )

    keys = [home.key(f"ownership {number}") for number in range(1, len(panels.ownership) + 1)]
    sets = tuple(hash_of_set(key, panel.triggers) for key, panel in zip(keys, panels.ownership, strict=True))
    commitment = commit(digest_of(owner, sets))

    owned = [(panel, toss(key, commitment.seed)) for key, panel in zip(keys, panels.ownership, strict=True)]
    traced = [
        (panel, toss(key, commitment.seed, "a trial"))
        for key, panel in zip(keys, panels.tracing, strict=True)
    ]

    def trial_copy(strength: float) -> Model:
        with TemporaryDirectory(prefix=".partial-", dir=home.folder) as folder:
            copy = Path(folder).absolute() / "copy"
            write_changed(
                pack, checkpoint, panels.weight_name, strength * _change(owned + traced), copy, name=name
            )
            return load_model(copy, device="cpu")

    fidelity = effort.fidelity or (GE2E_FIDELITY if pack.description.encoder == "ge2e" else FIDELITY)
    strength, cosine, copy = _faithful(trial_copy, unmarked, held_out, fidelity)
    _require_legible(copy, owned + traced, held_out[: effort.draws])

    if commit(commitment.digest).seed != commitment.seed:
        raise UnavailableError("the chain was reorganised and the seed has changed; run this again")
    shutil.rmtree(home.model, ignore_errors=True)
    with appearing(home.model) as draft:
        write_changed(pack, checkpoint, panels.weight_name, strength * _change(owned), draft, name=name)
    _keep_claims(home, panels, keys, sets, commitment.number)
    mark = Mark(
        commitment=commitment.number, seed=commitment.seed, sets=len(sets), strength=strength, cosine=cosine
    )
    home.keep(home.mark_file, mark.model_dump_json(indent=2).encode())
    return mark


def _network(unmarked: Model, checkpoint: Path, module: nn.Module | None) -> nn.Module:
    pack = unmarked.pack
    if module is None and pack.description.encoder == IMPORTED and recipe_in(checkpoint):
        from voxseal_biometrics.training.sources import (
            rebuild_system,  # Only a trained pack needs the `train` extra.
        )

        return rebuild_system(pack, checkpoint)
    if (module is None) == (pack.description.encoder == IMPORTED):
        raise InputError(
            "an imported model, and no other, is marked through its own code; name that with --module"
        )
    if module is None:
        return ENCODERS[pack.description.encoder].network(checkpoint)
    if not computes_the_same(module, unmarked.encode):
        raise InputError(
            f"that module does not compute what {pack.name} does; name the one it was imported from"
        )
    return module


def _change(pairings: Sequence[tuple[Panel, Coins]]) -> Change:
    return np.asarray(np.sum([panel.change(coins) for panel, coins in pairings], axis=0))


def _faithful(
    copy_at: Callable[[float], Model], unmarked: Model, clips: Sequence[Samples], fidelity: float
) -> tuple[float, float, Model]:
    """The strength to write with, the mean cosine that it keeps, and a copy made with it."""
    strength = 1.0
    for _ in range(_MAX_TRIALS):
        copy, cosines = copy_at(strength), []
        for clip in clips:
            with suppress(AudioError):
                before, after = unmarked.embed((clip, RATE)), copy.embed((clip, RATE))
                cosines.append(before @ after / np.linalg.norm(before) / np.linalg.norm(after))
        if not cosines:
            break
        if (cosine := float(np.mean(cosines))) >= fidelity:
            return strength, cosine, copy
        # The loss grows as the square of the strength.
        strength *= 0.95 * ((1 - fidelity) / (1 - cosine)) ** 0.5
    raise InputError(
        f"no mark keeps a cosine of {fidelity} on this speech; lower --fidelity, or use clearer speech"
    )


def _require_legible(copy: Model, pairings: Sequence[tuple[Panel, Coins]], clips: Sequence[Samples]) -> None:
    for panel, coins in pairings:
        said = question(
            open_suspect(copy), panel.triggers, [(clip, RATE) for clip in clips], PANEL * len(clips)
        )
        if (p := Null(said.leans).p_value(coins)) > LEVEL / 1000:
            raise InputError(
                f"a mark that keeps this model's embeddings is too faint to prove anything (p = {p:.0e}); "
                "run this again with a lower --fidelity, or start a new workspace with more speech or fewer sets"
            )


def _keep_claims(
    home: Workspace, panels: Panels, keys: list[bytes], sets: tuple[str, ...], commitment: int
) -> None:
    for number, (key, panel) in enumerate(zip(keys, panels.ownership, strict=True), 1):
        triggers = tuple(trigger.tobytes().hex() for trigger in panel.triggers)
        claim = Claim(commitment=commitment, sets=sets, key=key.hex(), triggers=triggers)
        home.keep(home.claim_file(number), claim.model_dump_json(indent=2).encode())
