"""The guide, and then the rest of its licence's life."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from testkit import custom_model
from testkit.corpus import speech_of
from testkit.driver import ProtocolDriver, unit_vector
from testkit.embedded import Clock, embedded_rig
from testkit.licences import DAY, new_licensee
from testkit.processes import eventually
from tests.guides.reader import following
from voxseal import open_market
from voxseal._internal.embedded import choose_model
from voxseal._internal.settings import Settings
from voxseal.cli.main import main
from voxseal_biometrics.calibration.recalibrate import by_speaker
from voxseal_biometrics.pack import load_pack
from voxseal_errors import NotAuthorisedError

VOXSEAL = Path(sys.executable).with_name("voxseal")
INNOCENT = "0x" + "a" * 40


def run(*arguments, status=0):
    arguments = [*map(str, arguments), "--json"]
    result = CliRunner().invoke(main, arguments, env={"VOXSEAL_PASSPHRASE": "pw"}, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout)


def write_manifest(folder):
    def readers(split, count):
        people = [own for own in by_speaker(speech_of(split).clips) if own[1:] and own[0].speaker[:2] == "ls"]
        return [clip for own in people[:count] for clip in own[:2]]

    splits = {
        "train": readers("train", 34),
        "calibrate": custom_model.few_clips(),
        "eval": readers("eval", 6),
    }
    ends = {"calibrate": 3}
    rows = [f"{c.path},{c.speaker},{name},{ends.get(name, '')}" for name in splits for c in splits[name]]
    folder.mkdir()
    (folder / "manifest.csv").write_text("\n".join(["path,speaker,split,end", *rows]))


@pytest.fixture(scope="module")
def model():
    return "ge2e"


@pytest.fixture(scope="module")
def sale(desk):
    write_manifest(desk / "speech")
    with following("licensor") as reader:
        reader.run("Rehearse first")
        reader.run("Adapt")
        reader.run("Mark")
        (desk / "studio" / "key").write_bytes(bytes(range(32)))  # So that every run finds the same triggers.
        reader.run("Mark")
        reader.run("Sell")
        listing = run("model", "show", "copy")
        run("watermark", "copy", "studio", INNOCENT, "unleaked")
        said = reader.run("Trace").splitlines()
        reader.run("Trace")
        reader.type("wait $!")
        return SimpleNamespace(model=reader.variable("MODEL"), listing=listing, said=said)


def test_a_licensor_adapts_marks_sells_and_traces_a_model(sale, desk):
    adapted, original = load_pack("adapted").description, load_pack("ge2e").description
    assert adapted.encoder == "ge2e" and adapted.checkpoint_sha256 != original.checkpoint_sha256
    (licence,) = sale.listing["licences"]
    assert (sale.listing["model"], licence["state"]) == (sale.model, "live")
    assert sale.listing["copy_of"] == licence["licensee"]

    assert [line.partition(":")[0] for line in sale.said] == [
        f"The suspect carries the mark of {sale.listing['offer']['licensor']}",
        f"The suspect comes from the copy of {licence['licensee']}",
    ]
    assert "mark was found" in (desk / "proof.html").read_text()
    assert INNOCENT in (desk / "trace.html").read_text()


KILLED_MID_COPY = """
import signal
from voxseal.cli.main import main
from voxseal_node.licensing import transfer

transfer.upload = lambda *_: signal.raise_signal(signal.SIGKILL)
main()
"""


@contextmanager
def watching(scratch, program=(VOXSEAL,)):
    command = [*program, "licence", "deliver", "studio", "--watch", "--every", "0.2"]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(scratch)}) as process:
        try:
            yield process
        finally:
            process.kill()


def states(model):
    return [licence["state"] for licence in run("model", "show", model)["licences"]]


def test_the_copy_is_served_until_its_licence_expires_or_is_revoked(
    sale, tmp_path, monkeypatch, alice, mallory
):
    model, licensee, home, clock = sale.model, sale.listing["copy_of"], Settings().home, Clock()
    monkeypatch.delenv("VOXSEAL_MODEL")
    with (
        embedded_rig(home, choose_model(Settings())[0], clock) as rig,
        new_licensee(rig, tmp_path / "second") as second,
    ):
        run("enroll", "alice", *alice.enrollment, "--free-speech")
        assert run("model", "list")["models"][-1]["offer"] == sale.listing["offer"]
        assert "--max-price" in run("licence", "renew", model, status=2)["message"]

        # A second sale, with the courier killed in the middle of its copy.
        second.buy(model, max_price="0.5")
        with watching(tmp_path, [sys.executable, "-c", KILLED_MID_COPY]) as courier:
            assert courier.wait(300) == -signal.SIGKILL
        assert any(tmp_path.glob("voxseal-copy-*"))
        assert states(model) == ["live", "ordered"]
        with watching(tmp_path) as courier, open_market() as market:
            product, _ = market.on_sale(model)
            eventually(lambda: market.view(product, second.address).state == "live")
            courier.terminate()
            assert courier.wait() == 0
        run("model", "adopt", "copy", "--yes")

    with embedded_rig(home, choose_model(Settings())[0], clock) as rig:
        # Serve. Audio leaves the holder's device only when they say so.
        assert "--witnessed" in run("renew", "alice", *alice.enrollment, status=2)["message"]
        enrollment = run("renew", "alice", *alice.enrollment, "--witnessed")["enrollment"]
        run("verify", "alice", alice.probes[5])
        run("verify", "alice", mallory.probes[0], status=1)

        # Expire. The keepers refuse too, whatever the verifier's own software does.
        rig.advance(30 * DAY)
        assert "no live licence" in run("verify", "alice", alice.probes[6], status=3)["message"]
        run("enroll", "mallory", *mallory.enrollment, "--witnessed", status=3)
        driver = ProtocolDriver(rig.network, rig.verifier.context.key)
        with pytest.raises(NotAuthorisedError, match="no live licence"):
            driver.converse(driver.requests(driver.checked_attempt(None, enrollment), unit_vector(0)))
        with pytest.raises(NotAuthorisedError, match="no live licence"):
            driver.enroll(unit_vector(0))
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
