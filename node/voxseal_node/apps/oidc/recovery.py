"""Moving an account to a new enrollment with a recovery code, and telling the old one that it was replaced."""

from voxseal_errors import NotAuthorisedError
from voxseal_node.apps.oidc import accounts, codes
from voxseal_node.apps.oidc.codes import Code
from voxseal_node.apps.store import Store
from voxseal_node.protocol.wire import Hash, Message, Time
from voxseal_node.storage.database import Connection


class Replacement(Message):
    time: Time
    by_recovery: bool
    """Otherwise a renewal moved the account."""


def find_code(store: Store, connection: Connection, typed: str, enrollment: Hash) -> Code:
    """The recovery code, if it still works and this enrollment may take over its account."""
    code = codes.find(store, connection, typed, ("recovery",))
    if accounts.has_account(connection, enrollment) or accounts.was_ever_linked(connection, enrollment):
        raise NotAuthorisedError(
            "this enrollment already belongs to an account; set up your voice again to use a recovery code"
        )
    return code


def recover(store: Store, connection: Connection, typed: str, enrollment: Hash, expiry: int) -> Hash:
    """Spend the code, and return the enrollment that its account had. The caller holds the accounts' lock."""
    code = find_code(store, connection, typed, enrollment)
    lost = accounts.find(connection, code.account)
    account = accounts.move(connection, lost, enrollment, expiry)
    codes.cancel_all(connection, account.id)
    accounts.record(connection, account, "recovered", store.clock(), code.approval)
    return lost.enrollment


def was_recovered(connection: Connection, enrollment: Hash) -> bool:
    """Whether a recovery code gave this enrollment its account."""
    sql = "SELECT 1 FROM account_events WHERE enrollment = :id AND event = 'recovered'"
    return bool(connection.row(sql, id=enrollment))


def replacement_of(connection: Connection, enrollment: Hash) -> Replacement | None:
    """When and how its account moved on, if it did."""
    row = connection.row(
        "SELECT later.time, later.event FROM account_events own JOIN account_events later"
        " ON later.account = own.account AND later.number = own.number + 1"
        " WHERE own.enrollment = :id AND later.enrollment <> :id",
        id=enrollment,
    )
    return Replacement(time=row.time, by_recovery=row.event == "recovered") if row else None
