"""`voxseal identify`: who is speaking, among those who agreed to be searched for."""

from pathlib import Path

import click

from voxseal.cli.options import channel_option, network_option, service_option
from voxseal.cli.output import json_option, show


@click.command()
@click.argument("audio")
@channel_option
@service_option
@network_option
@json_option
def identify(audio: str, channel: int | None, service: str | None, network: Path | None) -> None:
    """Find who is speaking, among those enrolled with --identify.

    Exits with 1 for nobody. A match is a hint: confirm it with `voxseal verify`. On a real network, set
    VOXSEAL_API_KEY to one of the service's keys.
    """
    from voxseal._internal.identification import identify as search

    result = search(audio, service=service, channel=channel, network=network)
    who = result.name or result.customer or result.enrollment or "nobody"
    lines = [f"{who} (searched {result.members:,})"]
    if result.extrapolated:
        lines.append("The false-identification rate has not been measured on a gallery this large.")
    show({"identified": bool(result)} | result.model_dump(mode="json"), "\n".join(lines))
    click.get_current_context().exit(0 if result else 1)
