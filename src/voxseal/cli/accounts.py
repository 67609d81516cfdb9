"""`voxseal accounts`: recovering, inspecting and deleting the accounts that sign in through a verifier."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from voxseal.cli.openid import open_store, store_options
from voxseal.cli.options import options, yes_option
from voxseal.cli.output import format_time, show
from voxseal.cli.prompts import confirm

if TYPE_CHECKING:
    from voxseal_node.apps.oidc.codes import Kind

_approval_options = options(
    click.argument("subject"),
    click.option("--by", "approver", required=True, help="Who approves this. Kept in the account's history."),
    click.option("--reason", required=True, help="How you checked who they are. Kept too."),
    store_options,
)


@click.group()
def accounts() -> None:
    """Recover, inspect and delete sign-in accounts.

    SUBJECT is the `sub` of the person's ID tokens, or their enrollment's id.
    """


@accounts.command()
@_approval_options
def recover(subject: str, folder: Path | None, **approval: str) -> None:
    """Issue a code that ties a new key and voice to this account. Whoever has it gets the account."""
    _issue("recovery", subject, folder, approval, "Use a recovery code")


@accounts.command()
@_approval_options
def admit(subject: str, folder: Path | None, **approval: str) -> None:
    """Issue a code that, with the person's key, signs them in once without their voice."""
    _issue("service-code", subject, folder, approval, "I can't speak right now")


@accounts.command()
@click.argument("subject")
@store_options
def history(subject: str, folder: Path | None) -> None:
    """Show every change to an account, and every sign-in without a voice."""
    from voxseal_node.apps.oidc import accounts

    with open_store(folder).database.connection() as connection:
        account = accounts.find(connection, subject)
        events = accounts.history(connection, account.id)
    lines = [f"Enrollment {account.enrollment}, until {format_time(account.expiry)}"]
    for event in events:
        approval = f" ({event.approver}: {event.reason})" if event.approver else ""
        lines.append(f"{format_time(event.time)}  {event.enrollment[:10]}  {event.event}{approval}")
    result = {"enrollment": account.enrollment, "expiry": account.expiry}
    show(result | {"events": [event.model_dump() for event in events]}, "\n".join(lines))


@accounts.command()
@click.argument("client_id")
@click.option("--days", type=click.IntRange(1, 5 * 366), default=30, show_default=True)
@store_options
def expiring(client_id: str, days: int, folder: Path | None) -> None:
    """List an application's subjects whose enrollments expire soon, so that you can write to them."""
    from voxseal_node.apps.oidc import accounts, clients

    store = open_store(folder)
    sector, now = clients.require(store, client_id).sector, store.clock()
    with store.database.connection() as connection:
        due = accounts.expiring(connection, sector, now, now + days * 86_400)
    show(
        {"expiring": [{"subject": subject, "expiry": expiry} for subject, expiry in due.items()]},
        "\n".join(f"{subject}  {format_time(expiry)}" for subject, expiry in due.items()) or "None.",
    )


@accounts.command()
@click.argument("subject")
@yes_option
@store_options
def forget(subject: str, yes: bool, folder: Path | None) -> None:
    """Delete an account for good, with its subjects at every application, its history, codes and sessions.

    It does not erase the voice, which takes the person's key or their guardian's.
    """
    from voxseal_node.apps.oidc import accounts

    confirm("No recovery code can bring this account back. Delete it?", yes)
    with open_store(folder).database.transaction() as connection:
        accounts.lock(connection)
        accounts.forget(connection, account := accounts.find(connection, subject))
    show(
        {"forgotten": subject, "enrollment": account.enrollment},
        f"Deleted the account. Only the person or their guardian can erase its voice, {account.enrollment}.",
    )


def _issue(kind: "Kind", subject: str, folder: Path | None, approval: dict[str, str], button: str) -> None:
    from voxseal_errors import NotAuthorisedError
    from voxseal_node.apps.oidc import codes
    from voxseal_node.apps.oidc.accounts import Approval
    from voxseal_node.apps.oidc.options import SignInOptions
    from voxseal_node.protocol.wire import parse

    store = open_store(folder)
    if kind not in ("recovery", *SignInOptions.read(store).alternatives):
        raise NotAuthorisedError(f"first allow it with `voxseal openid configure --alternative {kind}`")
    (code,) = codes.issue(store, subject, kind, parse(Approval, approval, "the approval"))
    expiry = store.clock() + codes.RULES[kind].seconds
    show(
        {"code": code, "expiry": expiry},
        f'{code}\nIt works once, until {format_time(expiry)}. On the sign-in page, they choose "{button}".',
    )
