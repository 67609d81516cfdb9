"""`voxseal credential`: a voice check that an identity wallet can show elsewhere."""

import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from voxseal.cli.holder import language_option, record
from voxseal.cli.options import channel_option, network_option, open_wallet, service_option
from voxseal.cli.output import json_option, show, wants_json

if TYPE_CHECKING:
    from node.credentials.messages import Offer


@click.command()
@click.argument("name")
@click.argument("audio", required=False)
@click.option("--challenge", "challenge_id", metavar="ID", help="The challenge whose phrase is spoken.")
@language_option
@channel_option
@service_option
@network_option
@json_option
def credential(
    name: str,
    audio: str | None,
    challenge_id: str | None,
    language: str,
    channel: int | None,
    service: str | None,
    network: Path | None,
) -> None:
    """Check a voice, and offer your identity wallet a credential. With no AUDIO, use the microphone.

    The offer works once, for five minutes, and only with its code.
    """
    from node.remote import printable

    wallet = open_wallet(network)
    speech, phrase = (audio, challenge_id) if audio else record(wallet, name, service, language, challenge_id)
    verdict = wallet.credential(name, speech, challenge=phrase, service=service, channel=channel)
    if verdict.offer is None:
        show(verdict.model_dump(mode="json"), f"no credential: {printable(verdict.outcome)}")
        click.get_current_context().exit(1)
    text = f"The code is {verdict.offer.transaction_code}"
    if not wants_json() and sys.stdin.isatty() and sys.stdout.isatty():
        _show_until_scanned(verdict.offer)
    else:
        text = f"{verdict.offer.uri}\n{text}"
    show(verdict.model_dump(mode="json"), text)


def _show_until_scanned(offer: "Offer") -> None:
    """The screen is cleared before the code appears, so that one photograph never holds both."""
    import segno

    segno.make_qr(offer.uri).terminal(drawing := io.StringIO(), compact=True)
    click.secho(drawing.getvalue(), fg="bright_white", bg="black")
    click.pause(f"{offer.uri}\nScan or open this with your identity wallet, then press a key for the code.")
    click.clear()
