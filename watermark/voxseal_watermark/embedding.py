"""Embeds a watermark in a model. A proof is sound only because the steps come in this order:

1. optimise the triggers, and save them;
2. commit to them and to the keys, and only then learn the seed;
3. derive the key bits, and encode them as strongly as the fidelity allows;
4. check that every trigger set's bits can be extracted from a copy.
"""

import os
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np

from voxseal_biometrics.audio import RATE, Samples
from voxseal_biometrics.checkpoints import Weights, checkpoint_for
from voxseal_biometrics.encoders.devices import choose_device
from voxseal_biometrics.model import Model, load_model
from voxseal_biometrics.pack import load_pack
from voxseal_errors import AudioError, InputError, UnavailableError
from voxseal_watermark.audio import Speech, read_carriers
from voxseal_watermark.claims import MAX_SETS, Claim, Commitment, commitment_digest, hash_of_set
from voxseal_watermark.copies import write_updated_pack
from voxseal_watermark.key_bits import SET_SIZE, KeyBits, Matrix, TriggerSet, derive_key_bits
from voxseal_watermark.queries import query_suspect
from voxseal_watermark.significance import SIGNIFICANCE_LEVEL, NullDistribution
from voxseal_watermark.suspects import open_suspect
from voxseal_watermark.workspace import Mark, Workspace, atomic_path, write_secret

if TYPE_CHECKING:
    from torch import nn

Payload = list[tuple[TriggerSet, KeyBits]]

FIDELITY = 0.993
"""The least mean cosine on held-out speech. It leaves room for 0.99 on other people's."""
GE2E_FIDELITY = 0.98
"""Its last layer has a quarter of campplus's inputs, and at FIDELITY two sets would be too faint."""
MIN_RECORDINGS = 50
_MAX_HELD_OUT = 60
_MAX_NAME = 100
_MAX_TRIALS = 12


@dataclass(frozen=True)
class Effort:
    """The hyperparameters of `embed`."""

    recordings: int = 1000
    """The most that are read."""
    clips: int = 3000
    """Cropped from those, for the statistics of clean speech."""
    steps: int = 60
    draws: int = 12
    """The number of carriers over which a trigger's effect is averaged."""
    sets: int = 2
    """How many trigger sets prove ownership, and how many trace copies. All but the first are in reserve."""
    fidelity: float | None = None
    """The least mean cosine on held-out speech, if not the model's usual one."""

    def __post_init__(self) -> None:
        counts = self.recordings, self.clips, self.steps, self.draws, self.sets
        if (
            min(counts) < 1
            or self.sets > MAX_SETS
            or not (self.fidelity is None or 0 < self.fidelity <= 0.9999)
        ):
            raise InputError(f"choose counts from 1, up to {MAX_SETS} sets, and a fidelity up to 0.9999")


QUICK = Effort(recordings=60, clips=320, steps=18, draws=6, sets=1, fidelity=0.95)
"""The least that still gives a proof. It is for rehearsing: a faint mark, with no reserve."""


def require_torch() -> None:
    if not find_spec("torch"):
        raise UnavailableError(
            "embedding a watermark needs torch; in your clone of Voxseal, run: pip install '.[train]'"
        )


def embed(
    workspace: str | os.PathLike[str],
    model: str | os.PathLike[str],
    speech: Speech,
    *,
    owner: str,
    commit: Callable[[str], Commitment],
    name: str | None = None,
    weights: Weights = None,
    module: "nn.Module | None" = None,
    device: str = "auto",
    effort: Effort = Effort(),
) -> Mark:
    """`commit(digest)` commits from the address `owner` and waits for the seed; it may be called again.

    An imported model needs its torch `module`, and a trained one does not. After an interruption, the same
    call resumes at step 2.
    """
    require_torch()
    from voxseal_watermark.network import FrozenNetwork, load_network
    from voxseal_watermark.optimisation import optimise_trigger_sets

    store, pack, device = Workspace(workspace), load_pack(model), choose_device(device)
    trigger_key, name = store.key("triggers"), name or f"{pack.name}-marked"[-_MAX_NAME:]
    if store.mark_file.exists():
        raise InputError(f"{workspace} holds a marked model already; make a new workspace with keygen")
    if len(name) > _MAX_NAME:
        raise InputError(f"a model's name has at most {_MAX_NAME} characters; choose a shorter one")
    checkpoint = checkpoint_for(pack, weights)
    unmarked = load_model(model, weights, "cpu")
    carriers = read_carriers(speech, effort.recordings, at_least=MIN_RECORDINGS)
    held_out = carriers[: min(len(carriers) // 5, _MAX_HELD_OUT)]
    carriers = carriers[len(held_out) :]

    # 1. Optimise the triggers.
    if not store.trigger_sets_file.exists():
        network = FrozenNetwork(load_network(unmarked, checkpoint, module), device)
        counts = {"sets": effort.sets, "clips": effort.clips, "steps": effort.steps, "draws": effort.draws}
        store.save_trigger_sets(optimise_trigger_sets(network, unmarked, carriers, trigger_key, **counts))
    sets = store.trigger_sets()
    if sets.unmarked != pack.description_hash.hex():
        raise InputError(f"{workspace} was begun for another model; name that one, or make a new workspace")
    if len(sets.ownership) != effort.sets:
        raise InputError(
            f"{workspace} was begun with {len(sets.ownership)} sets; keep that, or make a new one"
        )

    # 2. Commit, and learn the seed.
    keys = [store.key(f"ownership {number}") for number in range(1, effort.sets + 1)]
    hashes = tuple(hash_of_set(key, own.triggers) for key, own in zip(keys, sets.ownership, strict=True))
    commitment = commit(commitment_digest(owner, hashes))
    seed = commitment.seed

    # 3. Encode the bits. The strength must suit a licensee's copy, so the trials carry a fingerprint too.
    ownership = list(zip(sets.ownership, [derive_key_bits(key, seed) for key in keys], strict=True))
    fingerprint = list(
        zip(sets.tracing, [derive_key_bits(key, seed, "a trial") for key in keys], strict=True)
    )

    def write_pack(payload: Payload, strength: float, folder: Path) -> None:
        update = strength * _weight_update(payload)
        write_updated_pack(pack, checkpoint, sets.weight_name, update, folder, name=name)

    def trial_copy(strength: float) -> Model:
        with TemporaryDirectory(prefix=".partial-", dir=store.folder) as folder:
            write_pack(ownership + fingerprint, strength, copy := Path(folder).absolute() / "copy")
            return load_model(copy, device="cpu")

    fidelity = effort.fidelity or (GE2E_FIDELITY if pack.description.encoder == "ge2e" else FIDELITY)
    strength, cosine, copy = _choose_strength(trial_copy, unmarked, held_out, fidelity)

    # 4. Check the mark and the seed, and only then keep anything.
    _require_detectable(copy, ownership + fingerprint, held_out[: effort.draws])
    if commit(commitment.digest).seed != seed:
        raise UnavailableError("the chain was reorganised and the seed has changed; run this again")
    shutil.rmtree(store.model, ignore_errors=True)
    with atomic_path(store.model) as draft:
        write_pack(ownership, strength, draft)
    for number, (key, own) in enumerate(zip(keys, sets.ownership, strict=True), 1):
        triggers = tuple(trigger.tobytes().hex() for trigger in own.triggers)
        claim = Claim(commitment=commitment.number, sets=hashes, key=key.hex(), triggers=triggers)
        write_secret(store.claim_file(number), claim.model_dump_json(indent=2).encode())
    mark = Mark(commitment=commitment.number, seed=seed, sets=effort.sets, strength=strength, cosine=cosine)
    write_secret(store.mark_file, mark.model_dump_json(indent=2).encode())
    return mark


def _weight_update(payload: Payload) -> Matrix:
    return np.asarray(np.sum([trigger_set.weight_update(bits) for trigger_set, bits in payload], axis=0))


def _choose_strength(
    copy_at: Callable[[float], Model], unmarked: Model, clips: Sequence[Samples], fidelity: float
) -> tuple[float, float, Model]:
    """A strength that meets `fidelity`, the mean cosine that it keeps, and a copy made with it."""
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
        f"no mark keeps a cosine of {fidelity} on this speech", hint="lower --fidelity, or use clearer speech"
    )


def _require_detectable(copy: Model, payload: Payload, clips: Sequence[Samples]) -> None:
    suspect, carriers = open_suspect(copy), [(clip, RATE) for clip in clips]
    for trigger_set, bits in payload:
        extraction = query_suspect(suspect, trigger_set.triggers, carriers, SET_SIZE * len(clips))
        if (p := NullDistribution(extraction.soft_bits).p_value(bits)) > SIGNIFICANCE_LEVEL / 1000:
            raise InputError(
                f"at this fidelity the mark is too faint to prove anything (p = {p:.0e})",
                hint="run this again with a lower --fidelity, or start a new workspace with more speech or fewer sets",
            )
