"""Options and prompts that several commands share."""

import sys
from collections.abc import Callable
from datetime import UTC
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from voxseal.cli.notice import notice
from voxseal_errors import InputError

if TYPE_CHECKING:
    from voxseal._internal.settings import Settings
    from voxseal._internal.wallet import Wallet

Command = TypeVar("Command", bound=Callable[..., Any])
PATH = click.Path(path_type=Path)

network_option = click.option(
    "--network",
    type=PATH,
    help="A network file. [default: VOXSEAL_NETWORK, or else the running `voxseal up`]",
)
service_option = click.option(
    "--service", help="A verifier's name or address, where the network has several."
)
channel_option = click.option(
    "--channel", type=click.IntRange(min=1), help="The channel to use, counting from 1."
)


def options(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


term_options = options(
    click.option("--free-speech/--no-free-speech", default=None, help="Waive the phrase."),
    click.option("--voice-only/--no-voice-only", default=None, help="Waive the key."),
    click.option(
        "--strictness", type=int, help="0 for the model's default threshold, or more for a stricter one."
    ),
    click.option("--hourly-limit", type=int, help="Attempts allowed in an hour. [first consent: 20]"),
)
identify_option = click.option(
    "--identify/--no-identify",
    default=None,
    help="Let the service search for this voice. It must hear the enrollment.",
)
since_option = click.option(
    "--since",
    type=click.DateTime(["%Y-%m-%d", "%Y-%m-%dT%H:%M:%S"]),
    callback=lambda _context, _option, time: time and time.replace(tzinfo=UTC),
    help="Leave out anything earlier than this, in UTC.",
)


def settings_with(network: Path | None) -> "Settings":
    from voxseal._internal.settings import Settings

    return Settings.at(network=network)


def open_wallet(network: Path | None) -> "Wallet":
    from voxseal._internal.wallet import Wallet

    return Wallet(network=network, passphrase=ask_passphrase)


def ask_passphrase(new: bool) -> str:
    if passphrase := settings_with(None).passphrase:
        return passphrase.get_secret_value()
    if not sys.stdin.isatty():
        raise InputError("a passphrase is needed and there is no terminal to ask on; set VOXSEAL_PASSPHRASE")
    prompt = "Choose a passphrase (it cannot be recovered)" if new else "Passphrase"
    with notice.held():
        return str(click.prompt(prompt, hide_input=True, confirmation_prompt=new, err=True))


def confirm(question: str, yes: bool) -> None:
    with notice.held():
        if not (yes or (sys.stdin.isatty() and click.confirm(question, err=True))):
            raise InputError("nothing was changed; answer yes, or pass --yes")
