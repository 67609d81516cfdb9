"""A holder's everyday commands: enroll, challenge, verify, renew and erase."""

import shlex
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from voxseal.cli.checking import check, check_options, language_option, record
from voxseal.cli.options import (
    channel_option,
    confirm,
    identify_option,
    network_option,
    open_wallet,
    service_option,
    term_options,
)
from voxseal.cli.output import json_option, show

if TYPE_CHECKING:
    from voxseal._internal.enrolling import Enrolled

_days_option = click.option("--days", type=float, default=730, show_default=True, help="How long it lasts.")
_witnessed_option = click.option(
    "--witnessed", is_flag=True, help="Send the audio to the verifier, which signs that it heard it."
)


@click.command()
@click.argument("name")
@click.argument("audio", nargs=-1, required=True)
@term_options
@identify_option
@_witnessed_option
@_days_option
@channel_option
@service_option
@network_option
@json_option
def enroll(name: str, audio: tuple[str, ...], network: Path | None, **options: Any) -> None:
    """Enroll a voice, and grant the service its consent.

    The audio stays on this device, unless you pass --witnessed or --identify. By default each check needs the key,
    the voice and a spoken phrase.
    """
    _show_enrolled(open_wallet(network).enroll(name, list(audio), **options))


@click.command()
@click.argument("name")
@click.argument("audio", nargs=-1, required=True)
@_witnessed_option
@_days_option
@click.option("--voice", metavar="AUDIO", help="Speech that passes the old enrollment's check.")
@click.option("--challenge", metavar="ID", help="The challenge whose phrase --voice speaks.")
@click.option("--leave-account", is_flag=True, help="Skip that check; the service must then recover you.")
@language_option
@channel_option
@network_option
@json_option
def renew(
    name: str, audio: tuple[str, ...], voice: str | None, language: str, network: Path | None, **options: Any
) -> None:
    """Enroll again with the same consents, and erase the old enrollment.

    If that signs in to an OpenID account, its voice is checked first, so that the account follows: from
    --voice, or at a terminal from the microphone.
    """
    wallet = open_wallet(network)
    prompt = (
        partial(record, wallet, name, language=language, challenge_id=None) if sys.stdin.isatty() else None
    )
    _show_enrolled(wallet.renew(name, list(audio), voice=voice or prompt, **options))


@click.command()
@click.argument("name")
@language_option
@service_option
@network_option
@json_option
def challenge(name: str, language: str, service: str | None, network: Path | None) -> None:
    """Get a single-use phrase to speak."""
    issued = open_wallet(network).challenge(name, service=service, language=language)
    given = [f"--{option}={value}" for option, value in (("service", service), ("network", network)) if value]
    command = shlex.join(["voxseal", "verify", name, "AUDIO", "--challenge", issued.id, *given])
    show(issued.model_dump(mode="json"), f"Say: {issued.phrase}\nThen: {command}")


@click.command()
@click.option("--action", help="What this check approves. Its hash goes into the receipt.")
@check_options
def verify(**options: Any) -> None:
    """Check a voice. With no AUDIO, prompt and use the microphone."""
    from voxseal._internal.wallet import Wallet

    verdict = check(Wallet.verify, **options)
    result = (
        verdict.outcome if verdict.outcome in ("accepted", "rejected") else f"rejected: {verdict.outcome}"
    )
    show(verdict.model_dump(mode="json"), f"{result} (checked: {', '.join(verdict.factors)})")
    click.get_current_context().exit(0 if verdict else 1)


@click.command()
@click.argument("name")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@network_option
@json_option
def erase(name: str, yes: bool, network: Path | None) -> None:
    """Erase an enrollment for good. Its receipts stay readable."""
    confirm(f"Erase {name}'s voice for good?", yes)
    mined = open_wallet(network).erase(name)
    show(
        {"name": name, "erased": True, "transactions": [transaction.model_dump() for transaction in mined]},
        f"Erased {name}. Keepers destroy its keys as soon as that is final."
        if mined
        else f"{name} is already erased.",
    )


def _show_enrolled(enrolled: "Enrolled") -> None:
    lines = [
        f"Enrolled {enrolled.name} with {enrolled.model}, until {enrolled.expiry:%Y-%m-%d}.",
        f"  enrollment   {enrolled.enrollment}",
        f"  manifest     {enrolled.manifest}",
        f"  transaction  {enrolled.anchored.transaction} ({enrolled.anchored.gas:,} gas)",
        "A voice cannot recover a lost key: save this one with `voxseal wallet backup FILE`.",
    ]
    show(enrolled.model_dump(mode="json"), "\n".join(lines))
