"""`voxseal up` and `voxseal demo`: the embedded network."""

import click

from voxseal.cli.output import json_option, show, wants_json
from voxseal.cli.progress import busy_indicator


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), help="[default: the same as last time, or any free port]"
)
@json_option
def up(port: int | None) -> None:
    """Run the embedded network until stopped.

    A chain, a block store, five keepers and a verifier, on loopback. All of it persists under VOXSEAL_HOME.
    """
    from voxseal import embedded_network
    from voxseal_node.transport.server import until_signalled

    with embedded_network(port=port) as embedded, until_signalled():
        show({"ready": embedded.url, "model": embedded.network.model.name}, f"ready {embedded.url}")


@click.command()
@json_option
def demo() -> None:
    """See enrollment, sign-in and erasure on a throwaway network."""
    from voxseal._internal.demo import run_demo

    steps = []
    for step in run_demo():
        steps.append(step._asdict())
        if not wants_json():
            busy_indicator.cancel()
            click.secho(f"\n{len(steps)}. {step.title}", bold=True)
            click.echo("\n".join(f"   {line}" for line in step.details))
    show({"steps": steps}, "\nTo try your own voice, run `voxseal up`, then `voxseal enroll NAME AUDIO...`.")
