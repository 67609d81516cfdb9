"""`voxseal attest`: a voice check that a contract can rely on."""

from pathlib import Path
from typing import Any

import click

from voxseal.cli.checking import check, check_options
from voxseal.cli.options import PATH
from voxseal.cli.output import show


@click.command()
@click.option("--contract", required=True, metavar="ADDRESS", help="The contract that will check it.")
@click.option("--action", required=True, metavar="BYTES32", help="Exactly what that contract expects.")
@click.option("--out", type=PATH, help="Also write the attestation to this file.")
@check_options
def attest(out: Path | None, **options: Any) -> None:
    """Approve one action of one contract by key and voice. With no AUDIO, use the microphone.

    The attestation works once, for seven minutes, for whoever has it.
    """
    from voxseal._internal.wallet import Wallet
    from voxseal_node.storage import files

    verdict = check(Wallet.attest, **options)
    if verdict.attestation is None:
        show(verdict.model_dump(mode="json"), f"no attestation: {verdict.outcome}")
        click.get_current_context().exit(1)
    text = verdict.attestation.model_dump_json(indent=2)
    if out:
        files.write_message(out, verdict.attestation)
        text = f"accepted (checked: {', '.join(verdict.factors)}); wrote {out}"
    show(verdict.model_dump(mode="json"), text)
