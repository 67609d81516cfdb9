"""From marking a model to its licence's expiry, on the command line, as docs/licences.md walks through it."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from click.testing import CliRunner

from biometrics.errors import NotAuthorisedError
from biometrics.pack import load_pack
from node import files
from node.chain.models import licensed_by
from node.network import Network
from tests.rigs.embedded import Clock, embedded_rig
from tests.rigs.insiders import Insiders, unit
from tests.rigs.licences import DAY, new_licensee
from tests.rigs.marks import mark_quickly
from tests.rigs.waiting import eventually
from voxseal import load_model, open_market
from voxseal.cli.main import main
from voxseal.embedded import choose_model
from voxseal.settings import Settings

VOXSEAL = Path(sys.executable).with_name("voxseal")


@pytest.fixture
def home(tmp_path, weights, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in {
        "HOME": tmp_path / "home",
        "WEIGHTS": weights["campplus"],
        "PASSPHRASE": "pw",
    }.items():
        monkeypatch.setenv(f"VOXSEAL_{name}", str(value))
    Path("terms.txt").write_text("Serve it; do not share it.\n")
    return tmp_path / "home"


def run(*arguments, status=0):
    result = CliRunner().invoke(main, [*map(str, arguments), "--json"], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout)


@contextmanager
def watching(scratch):
    command = [VOXSEAL, "licence", "deliver", "studio", "--watch", "--every", "0.2"]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(scratch)}) as process:
        try:
            yield process
        finally:
            process.kill()


def states(model):
    return [licence["state"] for licence in run("model", "show", model)["licences"]]


def test_mark_publish_buy_deliver_serve_leak_prove_trace_and_expire(
    home, tmp_path, campplus, speech, alice, mallory
):
    clock = Clock()
    with embedded_rig(home, campplus, clock) as rig, new_licensee(rig, tmp_path / "innocent") as innocent:
        licensee = rig.verifier.station.address
        run("enroll", "alice", *alice.enrollment, "--free-speech")

        # Mark and publish.
        mark_quickly(Path("studio"))
        listing = run("model", "publish", "studio", "--price", "0.5", "--days", 30, "--terms", "terms.txt")
        model, licensor = listing["model"], listing["offer"]["licensor"]
        assert run("model", "list")["models"][-1] == listing

        # Buy and deliver, with the courier killed in the middle of its first copy.
        run("licence", "buy", model, status=2)
        run("licence", "buy", model, "--max-price", "0.5", "--terms", "terms.txt")
        innocent.buy(model, max_price="0.5")
        with watching(tmp_path):
            eventually(lambda: any(tmp_path.glob("voxseal-copy-*")))
        assert states(model) == ["ordered", "ordered"]
        with watching(tmp_path) as courier, open_market() as market:
            product, _ = market.on_sale(model)
            eventually(lambda: market.view(product, innocent.address).state == "live")
            courier.terminate()
            assert courier.wait() == 0
        run("licence", "fetch", model, "copy")
        assert run("model", "show", "copy")["copy_of"] == licensee
        run("model", "adopt", "copy", "--yes")

    with embedded_rig(home, choose_model(Settings())[0], clock) as rig:
        # Serve. Audio leaves the holder's device only when they say so.
        assert "--witnessed" in run("renew", "alice", *alice.enrollment, status=2)["message"]
        enrollment = run("renew", "alice", *alice.enrollment, "--witnessed")["enrollment"]
        run("verify", "alice", alice.probes[5])
        run("verify", "alice", mallory.probes[0], status=1)

        # Leak, without the certificate that names the licensee. Prove and trace.
        shutil.copytree("copy", "leaked", ignore=shutil.ignore_patterns("certificate.json"))
        judging = ["leaked", "--carriers", speech / "manifest.csv", "--split", "eval", "--queries", 96]
        assert run("watermark", "verify", "studio/claim-1.json", *judging)["named"] == [licensor]
        traced = run("watermark", "trace", "studio", *judging)
        assert (traced["named"], set(traced["p_values"])) == ([licensee], {licensee, innocent.address})

        # Expire. The keepers refuse too, whatever the verifier's own software does.
        rig.advance(30 * DAY)
        assert "no live licence" in run("verify", "alice", alice.probes[6], status=3)["message"]
        run("enroll", "mallory", *mallory.enrollment, "--witnessed", status=3)
        insiders = Insiders(rig.network, rig.verifier.station.key)
        with pytest.raises(NotAuthorisedError, match="no live licence"):
            insiders.first_round(insiders.requests(insiders.heard(None, enrollment), unit(0)))
        with pytest.raises(NotAuthorisedError, match="no live licence"):
            insiders.enroll(unit(0))
        assert run("licence", "withdraw") == {"withdrawn": "1"}

        run("licence", "renew", model, "--max-price", "0.5")
        run("verify", "alice", alice.probes[6])

        # Revoke. The holder needs nobody's licence to leave.
        rig.advance(6 * DAY)
        assert run("licence", "revoke", model, licensee, "--yes") == run("licence", "refund", model)
        assert run("licence", "withdraw") == {"withdrawn": "0.1"}
        assert states(model) == ["revoked", "lapsed"]
        outcomes = [receipt["outcome"] for receipt in run("audit", "alice")["receipts"]]
        assert sorted(outcomes) == ["accepted", "accepted", "rejected"]
        run("consent", "revoke", "alice")
        run("erase", "alice", "--yes")


def test_a_network_created_with_a_licensed_pack_does_not_make_it_open(home, weights, monkeypatch):
    _, pack = licensed_by("0x" + "11" * 20, load_pack("campplus"))
    shutil.copytree(pack.folder, "taken")
    files.write_message(Path("taken/pack.json"), pack.manifest)
    model = load_model("taken", weights["campplus"], threads=1)
    model.name = "taken"
    with embedded_rig(home, model) as rig:
        assert rig.network.model.licensed
        listing = run("model", "show")
        assert (listing["product"], listing["offer"]) == (f"0x{pack.description.product}", None)
        assert "has not offered it" in run("licence", "buy", "taken", status=2)["message"]


def test_an_administrator_adopts_a_published_model_in_a_network_file(home, embedded, monkeypatch):
    shutil.copyfile(embedded.network_file, "network.json")
    adopt = ["model", "adopt", "ge2e", "--network", "network.json"]
    run(*adopt, "--yes", status=2)
    assert (
        "VOXSEAL_LICENSOR_KEY"
        in run("model", "publish", "ge2e", "--network", "network.json", status=2)["message"]
    )
    monkeypatch.setenv("VOXSEAL_HOME", str(embedded.home))
    listing = run("model", "publish", "ge2e")
    run(*adopt, status=2)
    assert Network.read(Path("network.json")) == embedded.network
    run(*adopt, "--yes")
    adopted = Network.read(Path("network.json")).model
    assert (adopted.id, adopted.name, adopted.licensed) == (listing["model"], "ge2e", False)
