"""`voxseal wallet`: the names in this wallet, and its backups."""

from pathlib import Path

import click

from voxseal.cli.options import PATH, network_option
from voxseal.cli.output import json_option, show
from voxseal.cli.prompts import open_wallet


@click.group()
def wallet() -> None:
    """List, back up or restore this wallet."""


@wallet.command("list")
@network_option
@json_option
def list_(network: Path | None) -> None:
    """Show each name's latest enrollment."""
    opened = open_wallet(network)
    rows = [
        record.model_dump(include={"name", "enrollment", "holder"})
        | {"live": opened.client.is_live(record.enrollment)}
        for record in opened.names().values()
    ]
    lines = [
        f"{row['name']}  {row['enrollment']}{'' if row['live'] else '  (erased or expired)'}" for row in rows
    ]
    show({"names": rows}, "\n".join(lines) or "Nobody is enrolled.")


@wallet.command()
@click.argument("file", type=PATH)
@json_option
def backup(file: Path) -> None:
    """Write the keys and names to FILE, encrypted with the wallet's passphrase."""
    open_wallet(None).back_up(file)
    show({"file": str(file)}, f"Wrote {file}. Back up again after each enrollment or renewal.")


@wallet.command()
@click.argument("file", type=PATH)
@json_option
def restore(file: Path) -> None:
    """Add a backup's keys and names to this wallet. Nothing here is overwritten."""
    added = open_wallet(None).restore(file)
    show({"restored": added}, f"Restored {added} enrollment(s).")
