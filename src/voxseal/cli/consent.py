"""`voxseal consent`: who may check a voice, and on what terms."""

from pathlib import Path
from typing import Any

import click

from voxseal.cli.options import identify_option, network_option, service_option, term_options
from voxseal.cli.output import json_option, show, show_mined
from voxseal.cli.prompts import open_wallet
from voxseal_errors import NotAuthorisedError


@click.group()
def consent() -> None:
    """Grant, revoke or list who may check a voice."""


@consent.command()
@click.argument("name")
@term_options
@identify_option
@click.option("--days", type=float, help="How long it lasts. [default: as long as the enrollment]")
@click.option("--voice", metavar="AUDIO", help="Speech that passes the present consent, to weaken it.")
@click.option("--challenge", metavar="ID", help="The challenge whose phrase --voice speaks.")
@service_option
@network_option
@json_option
def grant(name: str, network: Path | None, **options: Any) -> None:
    """Grant a consent, or change its terms.

    Terms that are not given stay as they were. Weakening them needs --voice, or the service's approval.
    """
    from voxseal_node.protocol.consent import WEAKENING_REFUSED

    try:
        show_mined("Granted", open_wallet(network).grant(name, **options))
    except NotAuthorisedError as error:
        if str(error) == WEAKENING_REFUSED:  # It comes from the verifier, and no hint crosses HTTP.
            error.hint = "give the recording with --voice"
        raise


@consent.command()
@click.argument("name")
@service_option
@network_option
@json_option
def revoke(name: str, service: str | None, network: Path | None) -> None:
    """Stop every service, or only --service, from checking this voice, at once."""
    show_mined("Revoked", open_wallet(network).revoke(name, service=service))


@consent.command("stop-searching")
@click.argument("name")
@service_option
@network_option
@json_option
def stop_searching(name: str, service: str | None, network: Path | None) -> None:
    """Stop every service, or only --service, from searching for this voice."""
    show_mined("Stopped", open_wallet(network).stop_searching(name, service=service))


@consent.command("list")
@click.argument("name")
@network_option
@json_option
def list_(name: str, network: Path | None) -> None:
    """Show every consent, as the chain and the keepers have it."""
    consents = open_wallet(network).consents(name)
    lines = [
        f"{c.service}: {c.status}{' by a guardian, so a new one needs approval' * c.held}"
        f"{' (the chain still shows it live, so revoke again)' * c.unrelayed};"
        f" checks {', '.join(c.factors)}; strictness {c.strictness}; {c.hourly_limit} attempts an hour;"
        f" until {c.expiry:%Y-%m-%d}{'; may search for this voice' * (c.identify and c.status == 'live')}"
        for c in consents
    ]
    show({"consents": [c.model_dump(mode="json") for c in consents]}, "\n".join(lines) or "No consents.")
