"""`voxseal attest`: a voice check that a contract can rely on."""

from pathlib import Path
from typing import Any

import click

from voxseal.cli.holder import language_option, record
from voxseal.cli.options import PATH, channel_option, network_option, open_wallet, service_option
from voxseal.cli.output import json_option, show


@click.command()
@click.argument("name")
@click.argument("audio", required=False)
@click.option("--contract", required=True, metavar="ADDRESS", help="The contract that will check it.")
@click.option("--action", required=True, metavar="BYTES32", help="Exactly what that contract expects.")
@click.option("--out", type=PATH, help="Also write the attestation to this file.")
@click.option("--challenge", "challenge_id", metavar="ID", help="The challenge whose phrase is spoken.")
@language_option
@channel_option
@service_option
@network_option
@json_option
def attest(
    name: str,
    audio: str | None,
    out: Path | None,
    challenge_id: str | None,
    language: str,
    service: str | None,
    network: Path | None,
    **options: Any,
) -> None:
    """Approve one action of one contract by key and voice. With no AUDIO, use the microphone.

    The attestation works once, for seven minutes, for whoever has it.
    """
    from node import files

    wallet = open_wallet(network)
    speech, phrase = (audio, challenge_id) if audio else record(wallet, name, service, language, challenge_id)
    verdict = wallet.attest(name, speech, challenge=phrase, service=service, **options)
    if verdict.attestation is None:
        show(verdict.model_dump(mode="json"), f"no attestation: {verdict.outcome}")
        click.get_current_context().exit(1)
    text = verdict.attestation.model_dump_json(indent=2)
    if out:
        files.write_message(out, verdict.attestation)
        text = f"accepted (checked: {', '.join(verdict.factors)}); wrote {out}"
    show(verdict.model_dump(mode="json"), text)
