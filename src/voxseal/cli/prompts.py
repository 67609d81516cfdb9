"""Asking the person at the terminal for a passphrase, a confirmation or speech."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from voxseal.cli.options import load_settings
from voxseal.cli.output import tell
from voxseal.cli.progress import busy_indicator
from voxseal_errors import InputError

if TYPE_CHECKING:
    from voxseal import Wallet
    from voxseal.audio import Audio


def open_wallet(network: Path | None) -> "Wallet":
    """A wallet that prompts for its passphrase when it first needs a key."""
    from voxseal import Wallet

    return Wallet(network=network, passphrase=ask_passphrase)


def ask_passphrase(new: bool, prompt: str = "Passphrase") -> str:
    if passphrase := load_settings().passphrase:
        return passphrase.get_secret_value()
    if not sys.stdin.isatty():
        raise InputError("a passphrase is needed and there is no terminal to ask on; set VOXSEAL_PASSPHRASE")
    prompt = "Choose a passphrase (it cannot be recovered)" if new else prompt
    with busy_indicator.paused():
        return str(click.prompt(prompt, hide_input=True, confirmation_prompt=new, err=True))


def confirm(question: str, yes: bool, flag: str = "--yes") -> None:
    with busy_indicator.paused():
        if not (yes or (sys.stdin.isatty() and click.confirm(question, err=True))):
            raise InputError("nothing was changed", hint=f"answer yes, or pass {flag}")


def record_speech(
    wallet: "Wallet", name: str, service: str | None, language: str, challenge_id: str | None
) -> tuple["Audio", str | None]:
    """Record from the microphone. Returns the speech, and the id of the challenge that it answers."""
    from voxseal import microphone

    prompt = "Say your phrase" if challenge_id else "Say anything for a few seconds"
    if wallet.needs_phrase(name, service=service) and not challenge_id:
        issued = wallet.challenge(name, service=service, language=language)
        prompt, challenge_id = f"Say  {issued.phrase}", issued.id
    tell(
        f"{prompt}  and press Enter. You have {microphone.LIMIT_SECONDS} seconds; Ctrl-C cancels, at no cost."
    )
    return microphone.record(), challenge_id
