"""`voxseal guardian`: a second person who can revoke and erase, and nothing more."""

from pathlib import Path

import click

from voxseal.cli.options import network_option, service_option, yes_option
from voxseal.cli.output import json_option, show, show_mined
from voxseal.cli.prompts import confirm, open_wallet


@click.group()
def guardian() -> None:
    """Name a guardian, or act as one."""


@guardian.command()
@click.argument("label")
@network_option
@json_option
def address(label: str, network: Path | None) -> None:
    """As a guardian: the address to give to the person whom you call LABEL."""
    account = open_wallet(network).as_guardian(label)
    show({"address": account.address}, account.address)


@guardian.command()
@click.argument("name")
@click.argument("address")
@network_option
@json_option
def appoint(name: str, address: str, network: Path | None) -> None:
    """As a holder: name a guardian, or `none`. One who is replaced can still act for seven days."""
    show_mined(
        "Appointed", open_wallet(network).appoint_guardian(name, None if address == "none" else address)
    )


@guardian.command()
@click.argument("label")
@click.argument("enrollment")
@service_option
@network_option
@json_option
def revoke(label: str, enrollment: str, service: str | None, network: Path | None) -> None:
    """As a guardian: revoke a service's consent."""
    show_mined("Revoked", open_wallet(network).revoke_as_guardian(label, enrollment, service=service))


@guardian.command()
@click.argument("label")
@click.argument("enrollment")
@yes_option
@network_option
@json_option
def erase(label: str, enrollment: str, yes: bool, network: Path | None) -> None:
    """As a guardian: erase an enrollment for good."""
    confirm(f"Erase {label}'s voice for good?", yes)
    show_mined("Erased", open_wallet(network).erase_as_guardian(label, enrollment))
