"""The service API: `voxseal api-keys`, `customers` and `identify`."""

import os
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from voxseal.cli.exit_status import ExitStatus, exit_with
from voxseal.cli.openid import open_store, store_options
from voxseal.cli.options import PATH, channel_option, load_settings, network_option, service_option
from voxseal.cli.output import describe, format_time, json_option, show
from voxseal_errors import InputError

if TYPE_CHECKING:
    from voxseal_node.apps.customers.api_keys import ApiKeys
    from voxseal_node.apps.customers.sheets import Entry


@click.group("api-keys")
def api_keys() -> None:
    """Manage the keys that call the service API."""


@api_keys.command()
@click.argument("name")
@store_options
def add(name: str, folder: Path | None) -> None:
    """Make a key, and show it this once. It can enroll, verify and erase every customer."""
    key = _open_keys(folder).add(_key_name(name))
    show({"name": name, "key": key}, key)


@api_keys.command("list")
@store_options
def list_keys(folder: Path | None) -> None:
    """Show the keys' names."""
    names = _open_keys(folder).names()
    show(
        {"keys": [{"name": name, "made": time} for name, time in names.items()]},
        "\n".join(f"{format_time(time)}  {name}" for name, time in names.items()) or "None.",
    )


@api_keys.command()
@click.argument("name")
@store_options
def revoke(name: str, folder: Path | None) -> None:
    """Refuse a key from the next request on, at every replica."""
    _open_keys(folder).revoke(_key_name(name))
    show({"name": name, "revoked": True}, f"Revoked {name}.")


@click.group()
def customers() -> None:
    """Enroll a service's customers in bulk.

    SHEET is a CSV with a line for each recording, and the columns customer, path and consent.
    """


@customers.command()
@click.argument("sheet", type=PATH)
@json_option
def check(sheet: Path) -> None:
    """Show whom a sheet would enroll. It reads no audio and sends nothing."""
    from voxseal_node.apps.customers.sheets import read_sheet

    entries = [(entry, _problem_with(entry)) for entry in read_sheet(sheet)]
    found = [
        {"customer": entry.customer, "recordings": [line.path for line in entry.lines], "problem": problem}
        for entry, problem in entries
    ]
    lines = [
        f"{entry.customer!r}: {problem or f'{len(entry.lines)} recording(s)'}" for entry, problem in entries
    ]
    show({"customers": found}, "\n".join(lines))
    if any(problem for _, problem in entries):
        exit_with(ExitStatus.UNUSABLE_INPUT)


@customers.command()
@click.argument("sheet", type=PATH)
@click.option(
    "--report", type=PATH, help="Where to list the failures. [default: SHEET's name + .failures.csv]"
)
@click.option("--free-speech", is_flag=True, help="Waive the phrase.")
@click.option("--identify", is_flag=True, help="They all agreed to be searched for, too.")
@click.option(
    "--strictness", type=click.IntRange(0, 3), default=0, help="More than 0 for a stricter threshold."
)
@click.option(
    "--days", type=click.IntRange(1, 5 * 365), default=730, show_default=True, help="How long it lasts."
)
@click.option("--jobs", type=click.IntRange(1, 16), default=4, show_default=True, help="Customers at a time.")
@channel_option
@service_option
@network_option
@json_option
def enroll(
    sheet: Path, report: Path | None, jobs: int, service: str | None, network: Path | None, **options: Any
) -> None:
    """Enroll everyone in a sheet who consented, with the key in VOXSEAL_API_KEY. Run it again to resume."""
    from tqdm import tqdm

    from voxseal_node.apps.customers.bulk import enroll_all
    from voxseal_node.apps.customers.sheets import read_sheet, write_failures

    entries, report = read_sheet(sheet), report or sheet.with_suffix(".failures.csv")
    if os.path.realpath(report) == os.path.realpath(sheet):
        raise InputError("the report would overwrite the sheet; choose another --report")
    settings = load_settings(network)
    counts, failures = Counter[str](), list[tuple["Entry", str]]()
    with closing(settings.service_client(settings.find_network(), service)) as client:
        write_failures(report, failures)  # Finds out now, not in an hour, if it cannot be written.
        try:
            with closing(enroll_all(client, entries, options, jobs)) as results:
                for result in tqdm(results, total=len(entries), unit="customer", delay=1, disable=None):
                    counts[result.outcome] += 1
                    if result.outcome == "failed":
                        failures.append((result.entry, result.problem))
        finally:
            write_failures(report, failures)
    totals = {outcome: counts[outcome] for outcome in ("enrolled", "already enrolled", "failed")}
    text = ", ".join(f"{count} {outcome}" for outcome, count in totals.items())
    show(
        {outcome.replace(" ", "_"): count for outcome, count in totals.items()} | {"report": str(report)},
        f"{text}. {report} says why." if failures else f"{text}.",
    )
    if failures:
        exit_with(ExitStatus.UNUSABLE_INPUT)


@click.command()
@click.argument("audio")
@channel_option
@service_option
@network_option
@json_option
def identify(audio: str, channel: int | None, service: str | None, network: Path | None) -> None:
    """Find who is speaking, by a 1:N search.

    Only those enrolled with --identify are searched. Exits with 1 for nobody. A match is a hint: confirm it with
    `voxseal verify`. On a real network, set VOXSEAL_API_KEY to one of the service's keys.
    """
    import voxseal
    from voxseal_node.protocol.references import reference_of

    result = voxseal.identify(audio, service=service, channel=channel, network=network)
    enrollment = result.enrollment and f"{result.enrollment}, reference {reference_of(result.enrollment)}"
    who = result.name or result.customer or enrollment or "nobody"
    lines = [f"{who} (searched {result.members:,})"]
    if result.extrapolated:
        lines.append("The false-identification rate has not been measured on a gallery this large.")
    show({"identified": bool(result)} | result.model_dump(mode="json"), "\n".join(lines))
    if not result:
        exit_with(ExitStatus.REJECTED)


def _problem_with(entry: "Entry") -> str | None:
    try:
        entry.require_usable()
    except InputError as error:
        return describe(error)
    return None


def _open_keys(folder: Path | None) -> "ApiKeys":
    from voxseal_node.apps.customers.api_keys import ApiKeys

    return ApiKeys(open_store(folder, "customers"))


def _key_name(name: str) -> str:
    from voxseal_node.network import Label
    from voxseal_node.protocol.wire import parse

    return str(parse(Label, name, "the key's name"))
