"""Watermarks, with their commitments made and read on a network's chain."""

import os
from dataclasses import replace
from functools import partial
from typing import Any

from node.chain import commitments
from node.chain.accounts import DEVELOPMENT_CHAINS
from voxseal.licensor import licensor_account
from voxseal.settings import Settings
from watermark import marking, verdicts
from watermark.carriers import Speech
from watermark.claims import read_claim
from watermark.copies import make_copy
from watermark.fitting import QUICK, Effort
from watermark.marking import keygen
from watermark.questioning import QUERIES
from watermark.report import render
from watermark.suspects import Suspect, Target, open_suspect
from watermark.verdicts import Verdict, trace
from watermark.workspace import Mark

__all__ = [
    "QUICK",
    "Effort",
    "Suspect",
    "embed",
    "keygen",
    "make_copy",
    "open_suspect",
    "render",
    "trace",
    "verify",
]

Place = str | os.PathLike[str]


def embed(
    workspace: Place, model: Place, speech: Speech, *, network: Place | None = None, **options: Any
) -> Mark:
    """Mark `model`, committing from the licensor's account. `options` are those of `watermark.marking.embed`."""
    settings = Settings.at(network=network)
    ledger = settings.ledger(settings.find_network())
    owner = licensor_account(settings, ledger)
    commit = partial(commitments.commit, ledger, owner)
    return marking.embed(workspace, model, speech, owner=owner.address, commit=commit, **options)


def verify(
    claim: Place, suspect: Target, carriers: Speech, *, network: Place | None = None, queries: int = QUERIES
) -> Verdict:
    """Judge a claim file. `network` is the judge's own choice, never a file that the claimant hands over."""
    claimed, settings = read_claim(claim), Settings.at(network=network)
    joined = settings.find_network()
    commitment = commitments.commitment_at(settings.ledger(joined), claimed.commitment)
    source = f"chain {joined.chain_id}, contract {joined.contracts.commitments}, seed block {commitment.seed_block}"
    if joined.chain_id in DEVELOPMENT_CHAINS:
        source += "; this is a development chain, which proves nothing to anyone but its operator"
    return replace(verdicts.verify(claimed, commitment, suspect, carriers, queries=queries), source=source)
