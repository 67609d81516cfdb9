"""`voxseal vault`: creating the example vault, and withdrawing from it."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from voxseal.cli.options import PATH, load_settings, options
from voxseal.cli.output import json_option, show, show_mined
from voxseal.cli.prompts import open_wallet
from voxseal_errors import InputError

if TYPE_CHECKING:
    from voxseal._internal.vault import Vaults

_payment = options(
    click.argument("address"),
    click.option("--to", required=True, metavar="ADDRESS", help="The recipient."),
    click.option("--ether", required=True, help="The amount."),
)


@click.group()
def vault() -> None:
    """Try the example vault contract. Its large withdrawals need key and voice."""


@vault.command()
@click.argument("name")
@click.option("--ether", default="10", show_default=True, help="What it starts with.")
@click.option("--daily-limit", default="1", show_default=True, help="The ether a day that needs no voice.")
@json_option
def create(name: str, ether: str, daily_limit: str) -> None:
    """Deploy a vault that NAME's voice guards, and print its address."""
    vaults, wallet = _vaults(), open_wallet(None)
    enrollment, verifier = wallet.enrollment(name).enrollment, wallet.client.network.service(None).address
    address = vaults.create(enrollment, verifier, ether, daily_limit)
    show({"vault": address}, address)


@vault.command()
@_payment
@json_option
def action(address: str, to: str, ether: str) -> None:
    """Print the action to have attested for this withdrawal."""
    digest = _vaults().action(address, to, ether)
    show({"action": digest}, digest)


@vault.command()
@_payment
@click.option(
    "--attestation", "file", type=PATH, help="From `voxseal attest --out`, to pass the daily limit."
)
@json_option
def withdraw(address: str, to: str, ether: str, file: Path | None) -> None:
    """Pay ether out of the vault at ADDRESS."""
    from voxseal_node.protocol.attestation import Attestation
    from voxseal_node.storage import files

    attestation = files.read_message(file, Attestation, "the attestation") if file else None
    show_mined("Paid", _vaults().withdraw(address, to, ether, attestation))


def _vaults() -> "Vaults":
    from voxseal._internal.vault import Vaults
    from voxseal_node.embedded.home import EmbeddedHome

    settings = load_settings()
    if settings.network:
        raise InputError("the example vault runs on `voxseal up`, with its play ether; unset VOXSEAL_NETWORK")
    return Vaults(open_wallet(None).client, EmbeddedHome(settings.home))
