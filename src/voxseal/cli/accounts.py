"""`voxseal accounts`: recovering, inspecting and deleting the accounts that sign in through a verifier."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from voxseal.cli.desk import open_desk, person_argument, tell_state
from voxseal.cli.openid import open_store, store_options
from voxseal.cli.options import options, yes_option
from voxseal.cli.output import format_time, show
from voxseal.cli.prompts import confirm

if TYPE_CHECKING:
    from voxseal_node.apps.oidc.codes import Kind

_approval_options = options(
    person_argument,
    click.option("--by", "approver", required=True, help="Who approves this. Kept in the account's history."),
    click.option("--reason", required=True, help="How you checked who they are. Kept too."),
    store_options,
)


@click.group()
def accounts() -> None:
    """Recover, inspect and delete sign-in accounts.

    PERSON is the 16-digit reference that their page or wallet shows, the id of any enrollment that they have
    had, or the `sub` of their ID tokens.
    """


@accounts.command()
@_approval_options
def recover(person: str, folder: Path | None, **approval: str) -> None:
    """Issue a code that ties a new key and voice to this account. Whoever has it gets the account."""
    _issue("recovery", person, folder, approval, "Use a recovery code")


@accounts.command()
@_approval_options
def admit(person: str, folder: Path | None, **approval: str) -> None:
    """Issue a code that, with the person's key, signs them in once without their voice."""
    _issue("service-code", person, folder, approval, "I can't speak right now")


@accounts.command()
@person_argument
@store_options
def history(person: str, folder: Path | None) -> None:
    """Show an account's subjects, every change to it, and every sign-in without a voice."""
    from voxseal_node.apps.oidc import accounts, clients
    from voxseal_node.protocol.references import reference_of

    desk = open_desk(folder)
    account = desk.account(person)
    with desk.store.database.connection() as connection:
        events, by_sector = (
            accounts.history(connection, account.id),
            accounts.subjects_of(connection, account),
        )
    known_to = [client for client in clients.find_all(desk.store) if client.sector in by_sector]
    reference = reference_of(account.enrollment)
    lines = [
        f"Enrollment {reference} ({account.enrollment}), until {format_time(account.expiry)}",
        *(f"Known to {client.name} as {by_sector[client.sector]}" for client in known_to),
    ]
    for event in events:
        approval = f" ({event.approver}: {event.reason})" if event.approver else ""
        lines.append(f"{format_time(event.time)}  {reference_of(event.enrollment)}  {event.event}{approval}")
    result = {
        "enrollment": account.enrollment,
        "reference": reference,
        "expiry": account.expiry,
        "subjects": {client.id: by_sector[client.sector] for client in known_to},
        "events": [event.model_dump() for event in events],
    }
    show(result, "\n".join(lines))


@accounts.command()
@click.argument("client_id")
@click.option("--days", type=click.IntRange(1, 5 * 366), default=30, show_default=True)
@store_options
def expiring(client_id: str, days: int, folder: Path | None) -> None:
    """List an application's subjects whose enrollments expire soon, so that you can write to them."""
    from voxseal_node.apps.oidc import accounts, clients
    from voxseal_node.protocol.references import reference_of

    store = open_store(folder)
    sector, now = clients.require(store, client_id).sector, store.clock()
    with store.database.connection() as connection:
        due = accounts.expiring(connection, sector, now, now + days * 86_400)
    rows = [(subject, account.expiry, reference_of(account.enrollment)) for subject, account in due.items()]
    show(
        {"expiring": [dict(zip(("subject", "expiry", "reference"), row, strict=True)) for row in rows]},
        "\n".join(f"{subject}  {format_time(time)}  {reference}" for subject, time, reference in rows)
        or "None.",
    )


@accounts.command()
@person_argument
@yes_option
@store_options
def forget(person: str, yes: bool, folder: Path | None) -> None:
    """Delete an account for good, with its subjects at every application, its history, codes and sessions.

    It does not erase the voice, which takes the person's key or their guardian's.
    """
    from voxseal_node.apps.oidc import accounts
    from voxseal_node.protocol.references import reference_of

    desk = open_desk(folder)
    account = desk.account(person)
    reference = reference_of(account.enrollment)
    confirm(f"No recovery code can bring back the account of enrollment {reference}. Delete it?", yes)
    with desk.store.database.transaction() as connection:
        accounts.lock(connection)
        accounts.forget(connection, account)
    show(
        {"forgotten": person, "enrollment": account.enrollment, "reference": reference},
        "Deleted the account. Only the person or their guardian can erase its voice,"
        f" {reference} ({account.enrollment}).",
    )


def _issue(kind: "Kind", person: str, folder: Path | None, vouched: dict[str, str], button: str) -> None:
    from voxseal_node.apps.oidc import accounts, codes
    from voxseal_node.protocol.wire import parse

    approval, desk = parse(accounts.Approval, vouched, "the approval"), open_desk(folder)
    # A recovery shuts out the enrollment that it replaces, so it does not guess at a later one.
    caller = desk.find(person, follow_key=kind != "recovery")
    state = tell_state(desk, caller)
    code, expiry = desk.issue(caller, kind, approval), desk.store.clock() + codes.RULES[kind].seconds
    with desk.store.database.connection() as connection:
        is_first = not (caller.account and accounts.subjects_of(connection, caller.account))
    lines = [
        code,
        f'It works once, until {format_time(expiry)}. On the sign-in page, they choose "{button}".',
        f"It is for the account of enrollment {state['reference']}.",
    ]
    if is_first:
        lines.append(
            "This will be that account's first sign-in to an application, which will take them for someone new."
            " If they have been here before, recover their earlier account instead."
        )
    show({"code": code, "expiry": expiry, "first_sign_in": is_first} | state, "\n".join(lines))
