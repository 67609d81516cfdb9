"""A copy's way between two Kubo daemons, bought by a verifier that is serving meanwhile."""

import os
import random

from testkit.licences import plain_stock
from voxseal import open_licensor

WEIGHTS = random.Random(0).randbytes(3_000_000)


def test_a_copy_is_bought_on_anvil_and_fetched_through_another_kubo(cluster, tmp_path, monkeypatch):
    def make_copy(licensee, out):
        plain_stock().make_copy(licensee, out)
        (out / "weights.safetensors").write_bytes(WEIGHTS)

    stock, verifier = plain_stock()._replace(make_copy=make_copy), cluster.verifiers[0]
    sellers, buyers = cluster.kubos[:2]
    as_licensee = ["--verifier", verifier.folder, "--network", cluster.network_file]
    (terms := tmp_path / "terms.txt").write_text("Serve it; do not share it.\n")
    monkeypatch.setenv("VOXSEAL_LICENSOR_KEY", os.urandom(32).hex())
    with open_licensor(network=cluster.network_file, ipfs=sellers.url) as licensor:
        cluster.anvil.fund(licensor.address)
        model = licensor.offer(stock, price="0.25", days=30, terms=terms).model
        cluster.terminal.succeed("licence", "buy", model, "--max-price", 1, "--terms", terms, *as_licensee)
        (delivered,) = licensor.courier(stock).fill_orders()
        assert sellers.stored(delivered.index) and not buyers.stored(delivered.index)

        cluster.terminal.succeed(
            "licence", "fetch", model, tmp_path / "copy", "--ipfs", buyers.url, *as_licensee
        )
        assert (tmp_path / "copy" / "weights.safetensors").read_bytes() == WEIGHTS
