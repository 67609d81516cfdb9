"""What the commands that check a voice share: their options, and taking speech from a file or the microphone."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from voxseal.cli.options import channel_option, network_option, open_wallet, options, service_option
from voxseal.cli.output import json_option, tell

if TYPE_CHECKING:
    from voxseal._internal.wallet import Wallet
    from voxseal_biometrics.audio import Audio

language_option = click.option("--language", default="en", show_default=True, help="The digits' language.")
check_options = options(
    click.argument("name"),
    click.argument("audio", required=False),
    click.option("--challenge", metavar="ID", help="The challenge whose phrase is spoken."),
    language_option,
    channel_option,
    service_option,
    network_option,
    json_option,
)
"""For a command that passes them on to `check`."""

Result = TypeVar("Result")


def check(
    method: Callable[..., Result],
    name: str,
    audio: str | None,
    challenge: str | None,
    language: str,
    service: str | None,
    network: Path | None,
    **more: Any,
) -> Result:
    """Call one of `Wallet`'s methods that check a voice, on the file or else on the microphone."""
    wallet = open_wallet(network)
    speech, phrase = (audio, challenge) if audio else record(wallet, name, service, language, challenge)
    return method(wallet, name, speech, challenge=phrase, service=service, **more)


def record(
    wallet: "Wallet", name: str, service: str | None, language: str, challenge_id: str | None
) -> tuple["Audio", str | None]:
    """Prompt for speech. Returns it, and the id of the challenge that it answers."""
    from voxseal import microphone

    prompt = "Say your phrase" if challenge_id else "Say anything for a few seconds"
    if wallet.needs_phrase(name, service=service) and not challenge_id:
        issued = wallet.challenge(name, service=service, language=language)
        prompt, challenge_id = f"Say  {issued.phrase}", issued.id
    tell(f"{prompt}  and press Enter.")
    return microphone.record(), challenge_id
