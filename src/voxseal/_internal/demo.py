"""The steps of `voxseal demo`. Every line that it prints is what a real network, made for this run, answered."""

import secrets
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from voxseal._internal.embedded import choose_model
from voxseal._internal.settings import Settings
from voxseal._internal.wallet import Wallet
from voxseal_biometrics.liveness.phrase import load_phrase_check
from voxseal_errors import NotAuthorisedError, UnavailableError
from voxseal_node.embedded.network import EmbeddedNetwork, run_embedded
from voxseal_node.protocol.signin import MinedTransaction

CLIPS = Path(__file__).parents[1] / "demo" / "clips"


class Step(NamedTuple):
    title: str
    outcome: str
    details: list[str]


def run_demo() -> Iterator[Step]:
    # The network's keys are random, guard only synthetic voices, and go with the folder.
    with tempfile.TemporaryDirectory(prefix="voxseal-demo-", ignore_cleanup_errors=True) as folder:
        home, script = Path(folder), list[str]()
        model, choice = choose_model(Settings.at(home=home))
        with (
            run_embedded(
                home, model, load_phrase_check(threads=1), choice, draw=lambda _: script.pop()
            ) as embedded,
            Wallet(
                home, network=home / "embedded" / "network.json", passphrase=secrets.token_hex(), model=model
            ) as wallet,
        ):
            yield from _steps(embedded, wallet, script)


def _steps(embedded: EmbeddedNetwork, wallet: Wallet, script: list[str]) -> Iterator[Step]:
    first, second, third, *_ = sorted(CLIPS.glob("alice-[0-9]*.opus"))
    (mallory,) = CLIPS.glob("mallory-*.opus")

    def sign_in(title: str, expected: str, clip: Path, *, asked: Path | None = None, note: str = "") -> Step:
        script[:] = [(asked or clip).stem.partition("-")[2]]
        try:
            challenge = wallet.challenge("alice")
            verdict = wallet.verify("alice", clip, challenge=challenge)
            embedded.verifier.rounds.drain()
            outcome = verdict.outcome
            details = [
                f'The service asks for "{challenge.phrase}", and hears {clip.name}.',
                f"{'ACCEPTED' if verdict else 'REJECTED'} ({', '.join(verdict.factors)} checked"
                f"{'' if outcome in ('accepted', 'rejected') else f'; {outcome}'}),"
                f" signed by {len(verdict.decisions)} keepers, with no transaction.",
            ]
        except NotAuthorisedError as error:
            outcome, details = "refused", [f"REFUSED: {error}."]
        if outcome != expected:
            raise UnavailableError(
                f'"{title}" came out as {outcome}, not {expected}; this installation is faulty'
            )
        return Step(title, outcome, [note, *details] if note else details)

    network = embedded.network
    yield Step(
        "A network starts: an EVM, a block store, five keepers and a verifier",
        "started",
        [
            f"Model {network.model.name}; contract {network.contracts.identities}.",
            "Alice and Mallory are synthetic voices. Their clips were made in advance, so this",
            "verifier takes its phrases from their script. A real one draws them at random.",
        ],
    )
    enrolled = wallet.enroll("alice", sorted(CLIPS.glob("alice-enroll-*.opus")))
    yield Step(
        "Alice enrolls. Her template is split into five encrypted fragments",
        "enrolled",
        [
            *(f"fragment {number}  {cid}" for number, cid in enumerate(enrolled.fragments, 1)),
            f"manifest    {enrolled.manifest}",
            _mined_line("anchored  ", enrolled.anchored),
            _mined_line("consent   ", enrolled.consented[0]),
        ],
    )
    yield sign_in("Alice signs in", "accepted", first)
    yield sign_in("Mallory has stolen Alice's key, and says the right phrase", "rejected", mallory)
    yield sign_in("Mallory plays back Alice's sign-in", "replay", first, asked=second)
    embedded.down.add(2)
    yield sign_in(
        "A keeper goes down, and Alice signs in", "accepted", second, note="Keeper 3 is switched off."
    )
    embedded.down.clear()
    yield sign_in(
        "Alice revokes her consent",
        "refused",
        third,
        note=_mined_line("revoked", wallet.revoke("alice")),
    )
    yield sign_in(
        "Alice erases her voice",
        "refused",
        third,
        note=_mined_line("erased", *wallet.erase("alice")),
    )

    for keeper in embedded.keepers:
        keeper.log.anchor()
    audit = wallet.audit("alice")
    keys = sum(keeper.vault.get(enrolled.enrollment) is not None for keeper in embedded.keepers)
    yield Step(
        f"Keepers now hold {keys} of her fragment keys, and Alice can still prove who checked her",
        "audited",
        [
            f"{event.time:%H:%M:%S}  {event.outcome:<9} {event.proof} against the chain"
            for event in audit.receipts
        ],
    )


def _mined_line(what: str, mined: MinedTransaction | None) -> str:
    return f"{what}  {mined.transaction}  {mined.gas:,} gas" if mined else what
