"""Options that several commands share."""

from collections.abc import Callable
from datetime import UTC
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from voxseal._internal.settings import Settings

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
language_option = click.option("--language", default="en", show_default=True, help="The digits' language.")
yes_option = click.option("--yes", is_flag=True, help="Do not ask first.")
split_option = click.option(
    "--split", help="Use only the manifest rows with this value in their split column."
)
channel_option = click.option(
    "--channel", type=click.IntRange(min=1), help="The channel to use, counting from 1."
)


def options(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    """Several click decorators as one."""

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
    help="Let the service search for this voice. The enrollment audio is then sent to it.",
)
since_option = click.option(
    "--since",
    type=click.DateTime(["%Y-%m-%d", "%Y-%m-%dT%H:%M:%S"]),
    callback=lambda _context, _option, time: time and time.replace(tzinfo=UTC),
    help="Leave out anything earlier than this, in UTC.",
)


def load_settings(network: Path | None = None) -> "Settings":
    from voxseal._internal.settings import Settings

    return Settings.at(network=network)
