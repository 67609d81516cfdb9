"""Finds the weights that a pack was fitted to."""

import os
from pathlib import Path

from voxseal_biometrics.downloads import fetch, sha256_of
from voxseal_biometrics.encoders import ENCODERS
from voxseal_biometrics.pack import Pack
from voxseal_errors import InputError, UnavailableError

Weights = str | os.PathLike[str] | None


def checkpoint_for(pack: Pack, weights: Weights) -> Path:
    """The file `weights` if it is the pack's checkpoint; with None, the published one from the cache.

    A pack that holds its own weights is served from those alone.
    """
    if own := pack.manifest.weights_sha256:
        if hash_of(pack.own_weights) != own:
            raise InputError(f"{pack.own_weights} is not the file that its pack names; copy the pack again")
        return pack.own_weights
    wanted = pack.description.checkpoint_sha256
    if weights is not None:
        if hash_of(weights) != wanted:
            raise InputError(
                f"{weights} is not the checkpoint of the model {pack.name} (SHA-256 {wanted}); "
                "name the right file, or the model that this one belongs to"
            )
        return Path(os.path.expanduser(weights))
    encoder = ENCODERS.get(pack.description.encoder)
    advice = "give its checkpoint file as the weights (VOXSEAL_WEIGHTS)"
    hint = "the option is --weights"
    if encoder is None or (source := encoder.published()).sha256 != wanted:
        raise InputError(f"the model {pack.name} has its own weights; {advice}", hint=hint)
    try:
        return fetch(source)
    except UnavailableError as error:
        raise UnavailableError(
            f"the model {pack.name} is unavailable: {error}, or {advice}", hint=hint
        ) from None


def hash_of(weights: str | os.PathLike[str]) -> str:
    try:
        return sha256_of(Path(os.path.expanduser(weights)))
    except OSError as error:
        raise InputError(f"cannot read the weights {weights} ({error.strerror}); check the path") from None
