"""`voxseal guardian`: a second person who can revoke and erase, and nothing more."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from voxseal.cli.options import network_option, service_option, yes_option
from voxseal.cli.output import json_option, show, show_mined, tell
from voxseal.cli.prompts import confirm, open_wallet

if TYPE_CHECKING:
    from voxseal import Wallet
    from voxseal_node.holder.views import WardView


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
    wallet, dismissing = open_wallet(network), address == "none"
    show_mined(
        "Dismissed" if dismissing else "Appointed",
        wallet.appoint_guardian(name, None if dismissing else address),
    )
    view = wallet.enrollment(name)
    if view.outgoing_guardian:
        tell(f"The former guardian can still act until {view.outgoing_guardian.until:%Y-%m-%d %H:%M} UTC.")
    if view.guardian:
        tell(f"Give your guardian this reference: {view.reference}")


@guardian.command()
@click.argument("label")
@click.argument("enrollment")
@network_option
@json_option
def status(label: str, enrollment: str, network: Path | None) -> None:
    """As a guardian: show the voice that ENROLLMENT, any id or reference that it has had, leads to."""
    ward = open_wallet(network).ward(label, enrollment)
    lines = [
        f"{label}'s voice is {ward.status}. Its reference is now {ward.reference}.",
        *["Keepers have stopped serving it, but the chain does not show that; erase it again."]
        * ward.unrelayed,
        *_holds(ward),
        *_others(ward),
    ]
    show(ward.model_dump(mode="json"), "\n".join(lines))


@guardian.command()
@click.argument("label")
@click.argument("enrollment")
@service_option
@network_option
@json_option
def revoke(label: str, enrollment: str, service: str | None, network: Path | None) -> None:
    """As a guardian: revoke every consent, or only --service's.

    The holder's key cannot grant it again until you or the service approve.
    """
    wallet = open_wallet(network)
    show_mined("Revoked", wallet.revoke_as_guardian(label, enrollment, service=service))
    _tell_of_others(wallet, label, enrollment)


@guardian.command()
@click.argument("label")
@click.argument("enrollment")
@service_option
@network_option
@json_option
def approve(label: str, enrollment: str, service: str | None, network: Path | None) -> None:
    """As a guardian: let the holder grant again what you revoked.

    Whoever has their key can then do so too. If it was stolen, erase instead.
    """
    wallet = open_wallet(network)
    released = wallet.approve_as_guardian(label, enrollment, service=service)
    ward = wallet.ward(label, enrollment)
    if ward.status == "erased":
        outcome = f"{label}'s voice is erased, so no consent can be granted."
    elif not released:
        outcome = "Nothing awaits your approval."
    else:
        outcome = "\n".join(["Approved.", *(_holds(ward) or [f"{label} can grant a new consent."])])
    show({"released": released}, outcome)


@guardian.command()
@click.argument("label")
@click.argument("enrollment")
@yes_option
@network_option
@json_option
def erase(label: str, enrollment: str, yes: bool, network: Path | None) -> None:
    """As a guardian: erase a voice for good, however often it has been renewed."""
    confirm(f"Erase {label}'s voice for good?", yes)
    wallet = open_wallet(network)
    show_mined("Erased", wallet.erase_as_guardian(label, enrollment))
    _tell_of_others(wallet, label, enrollment)


def _tell_of_others(wallet: "Wallet", label: str, enrollment: str) -> None:
    for line in _others(wallet.ward(label, enrollment)):
        tell(line)


def _holds(ward: "WardView") -> list[str]:
    lines = [f"A guardian revoked {service}, and a new consent needs approval." for service in ward.held]
    if not ward.keepers_answered:
        lines.append("Too few keepers answered, so a hold or an erase may be missing here.")
    return lines


def _others(ward: "WardView") -> list[str]:
    from voxseal_node.protocol.references import reference_of

    return [
        f"The same key has a live enrollment that you do not guard here: {reference_of(id_)}."
        for id_ in ward.unguarded
    ]
