"""The JavaScript client in Node, against the embedded network and beside the Python wallet."""

import json
import os
import subprocess

import pytest

from node.embedded.network import ANCHOR_SECONDS
from node.protocol.attempts import Outcome
from tests import spoken
from tests.environment import ROOT
from tests.rigs.embedded import embedded_rig
from tests.rigs.javascript import TESTS, JavaScriptWallet
from voxseal import ChallengeError, InputError, check_receipts


def passes_in_node(file, **scene):
    env = os.environ | {"SCENE": json.dumps(scene, default=str)}
    node = subprocess.run(
        ["node", "--test-reporter=spec", TESTS / file], env=env, capture_output=True, text=True
    )
    assert node.returncode == 0 and "✔" in node.stdout, node.stdout[-6000:] + node.stderr[-2000:]


def test_it_passes_the_published_vectors():
    passes_in_node("vectors.test.mjs")


def test_it_does_a_holders_whole_job(rig, alice, mallory):
    passes_in_node("wallet.test.mjs", url=rig.running.url, **alice._asdict(), impostor=mallory.probes)


def test_another_project_can_import_it_as_a_package(tmp_path):
    (tmp_path / "node_modules").mkdir()
    (tmp_path / "node_modules" / "voxseal").symlink_to(ROOT / "node" / "web" / "static" / "client")
    script = 'import { Wallet } from "voxseal"; console.log(Wallet.name)'
    assert subprocess.check_output(["node", "--input-type=module", "-e", script], cwd=tmp_path) == b"Wallet\n"


def test_by_default_a_check_needs_a_fresh_phrase(rig, speech, tmp_path):
    wallet, speaker = JavaScriptWallet(rig, tmp_path / "js"), spoken.SPEAKERS[0]
    wallet.enroll("jackson", spoken.enrollment_clips(speaker))
    with pytest.raises(ChallengeError, match="needs a spoken phrase"):
        wallet.verify("jackson", spoken.say(speaker, "123456"))
    for take in range(4):  # Phrases are random, and the phrase check misses a few right ones.
        challenge = wallet.challenge("jackson")
        recording = spoken.say(speaker, challenge["phrase"].replace(" ", ""), take=take)
        if (verdict := wallet.verify("jackson", recording, challenge=challenge))["outcome"] != "wrong phrase":
            break
    assert (verdict["accepted"], verdict["factors"]) == (True, ["key", "voice", "phrase"])


def test_its_backup_opens_in_python_and_never_replaces_a_seed_in_use(rig, wallet, alice, tmp_path):
    browser, other = (JavaScriptWallet(rig, tmp_path / name) for name in ("browser", "other"))
    browser.enroll("alice", alice.enrollment, freeSpeech=True)
    (file := tmp_path / "backup").write_bytes(bytes.fromhex(browser.backUp("correct horse")))
    assert b"alice" not in file.read_bytes()
    assert wallet.restore(file) == 1
    assert wallet.verify("alice", alice.probes[0])

    guardian = other.guardianAddress("a friend")
    with pytest.raises(InputError, match="another wallet"):
        other.restore(file, "correct horse")
    assert other.guardianAddress("a friend") == guardian


def test_its_audit_catches_what_pythons_does(tmp_path, campplus, alice, mallory):
    with embedded_rig(tmp_path, campplus) as rig:
        wallet, file = JavaScriptWallet(rig, tmp_path / "js"), tmp_path / "receipts.json"
        wallet.enroll("alice", alice.enrollment, freeSpeech=True)
        for probe in (alice.probes[0], mallory.probes[0]):
            wallet.verify("alice", probe)
        rig.quiet()
        places = {keeper.station.address: place for place, keeper in enumerate(rig.keepers)}

        def audit():
            """Each receipt's proof and each keeper's faults, on which both clients must agree."""
            ours = wallet.audit("alice")
            file.write_text(json.dumps(ours.pop("evidence")))
            theirs = check_receipts(file, rig.network.rpc)
            receipts = [event.model_dump() | {"time": event.time.timestamp()} for event in theirs.receipts]
            assert ours == theirs.model_dump(include={"faults", "notes", "complete"}) | {"receipts": receipts}
            faults = {(places[fault.keeper], fault.problem.partition(":")[0]) for fault in theirs.faults}
            return [event.proof for event in theirs.receipts], faults, theirs.complete

        def tamper(place, *statements):
            with rig.keepers[place].station.database.transaction() as connection:
                for statement in statements:
                    connection.run(statement)

        assert audit() == (["pending"] * 2, set(), True)
        tamper(0, "DELETE FROM attempts WHERE number = 2")
        tamper(1, f"UPDATE attempts SET outcome = {Outcome.REJECTED} WHERE number = 1")
        tamper(2, "UPDATE attempts SET leaf = 1000000 WHERE number = 2")
        for seconds in (ANCHOR_SECONDS, 400, ANCHOR_SECONDS):
            rig.advance(seconds)
        assert audit() == (["proved"] * 2, {(0, "dropped"), (1, "altered"), (2, "withheld")}, True)

        tamper(
            3, "UPDATE attempts SET time = time - 1 WHERE number = 2", "DELETE FROM attempts WHERE number = 1"
        )
        tamper(4, "UPDATE subtrees SET hash = zeroblob(32) WHERE position = 64 + 128")
        with rig.keepers_down(0, 1, 2):
            faults = {(3, "dropped"), (3, "altered"), (4, "forked"), (4, "altered")}
            assert audit() == (["unconfirmed", "pending"], faults, False)

        # One keeper declares a restore, and another makes up more than a page of receipts.
        tamper(
            4,
            "DELETE FROM subtrees",
            "DELETE FROM marks WHERE name = 'log size'",
            "UPDATE attempts SET leaf = NULL",
        )
        rig.advance(ANCHOR_SECONDS)
        tamper(
            0,
            "WITH RECURSIVE made(n) AS (SELECT 2 UNION SELECT n + 1 FROM made WHERE n <= 500)"
            " INSERT INTO attempts SELECT printf('0x%064x', n), salt, enrollment, n, verifier, action,"
            f" {rig.clock()}, factors, outcome, 0, salt, NULL FROM attempts, made WHERE number = 1",
        )
        proofs, faults, _ = audit()
        assert proofs == ["proved"] * 2 + ["unconfirmed"] * 500 and 4 not in dict(faults)
