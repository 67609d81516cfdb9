"""Every parser reads changed forms of something valid. Only one of Voxseal's own errors may come out."""

import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from unittest.mock import patch

from testkit.fuzzing import data_samples, key_samples, mutations, protocol_samples
from testkit.fuzzing.samples import Sample
from testkit.fuzzing.scene import Scene
from testkit.fuzzing.tally import Tally, memory_cap

PARSERS: dict[str, Callable[[Scene, Path], Sample]] = {
    "protocol messages": protocol_samples.messages,
    "manifests": protocol_samples.manifests,
    "fragments": protocol_samples.fragments,
    "network files": protocol_samples.network_files,
    "cards": protocol_samples.cards,
    "licence parcels": protocol_samples.parcels,
    "exported receipts": protocol_samples.receipts,
    "JSON-RPC calls": protocol_samples.chain_calls,
    "wallets": key_samples.wallets,
    "wallet backups": key_samples.wallet_backups,
    "keeper backups": key_samples.keeper_backups,
    "node settings": key_samples.node_settings,
    "packs": data_samples.packs,
    "watermark claims": data_samples.claims,
    "trial lists": data_samples.trial_lists,
    "Kaldi folders": data_samples.kaldi_folders,
    "CSV manifests": data_samples.csv_manifests,
    "customer sheets": data_samples.sheets,
    "recipes": data_samples.recipes,
    "stored systems": data_samples.systems,
}


def fuzz_parser(scene: Scene, parser: str, cases: int, seed: int) -> Tally:
    random, tally = Random(f"{seed} {parser}"), Tally()
    with TemporaryDirectory() as folder, patch("voxseal_node.storage.lockbox._stretch", _quick_stretch):
        sample = PARSERS[parser](scene, Path(folder))
        names = list(sample.parts)
        sample.read(names[0], sample.parts[names[0]])  # Unchanged, it must be accepted.
        with memory_cap():
            for name in random.choices(names, sample.weights, k=cases):
                tally.attempt(partial(sample.read, name, mutations.of_file(random, name, sample.parts[name])))
    return tally


def _quick_stretch(passphrase: str, salt: bytes) -> bytes:
    """Argon2id is slow on purpose, and its cost is fixed: no file can choose it."""
    return hashlib.sha256(passphrase.encode() + salt).digest()
