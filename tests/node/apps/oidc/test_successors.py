"""Which approved renewal an account follows."""

from contextlib import ExitStack, closing

import pytest

from testkit import environment
from testkit.processes import Family
from testkit.programs import POSTGRES, running_postgres
from voxseal_node.apps.oidc import accounts
from voxseal_node.apps.oidc.accounts import RIVAL_RENEWAL_SECONDS, Account
from voxseal_node.storage.database import Database

OLD, FIRST, SECOND, OTHER = ("0x" + digit * 64 for digit in "1234")


def sign_in(connection, enrollment):
    return accounts.find_or_create(connection, enrollment, 9, 0)


@pytest.mark.parametrize(("winner", "loser"), [(FIRST, SECOND), (SECOND, FIRST)], ids=["first", "second"])
def test_an_account_follows_either_of_two_renewals_and_then_not_the_other(store, winner, loser):
    with store.database.transaction() as connection:
        account = sign_in(connection, OLD)
        for successor in (FIRST, SECOND, SECOND):
            accounts.add_successor(connection, account, successor, 0)
        assert sign_in(connection, OTHER).id != account.id
        assert sign_in(connection, winner).id == account.id
        assert sign_in(connection, loser).id != account.id


def test_a_renewal_ends_the_approval_of_one_that_was_abandoned_long_before(store):
    with store.database.transaction() as connection:
        account = sign_in(connection, OLD)
        accounts.add_successor(connection, account, FIRST, 0)
        accounts.add_successor(connection, account, SECOND, RIVAL_RENEWAL_SECONDS + 1)
        assert sign_in(connection, FIRST).id != account.id
        assert sign_in(connection, SECOND).id == account.id


def test_a_forgotten_account_leaves_no_successor(store):
    with store.database.transaction() as connection:
        accounts.add_successor(connection, account := sign_in(connection, OLD), FIRST, 0)
        accounts.forget(connection, account)
        assert not accounts.successors_of(connection, account)


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_accounts_and_their_successors_survive_the_migration(tmp_path, kind):
    with ExitStack() as stack:
        url = Database.file_url(tmp_path / "verifier.sqlite")
        if kind == "postgresql":
            environment.require(POSTGRES, "run `make test`")
            family = stack.enter_context(closing(Family(tmp_path)))
            url = stack.enter_context(running_postgres(family)).url("postgres")
        database = stack.enter_context(closing(Database(url, "oidc")))
        database.migrate("oidc_1")
        with database.transaction() as connection:
            connection.run("INSERT INTO accounts VALUES ('renewing', :old, 7, :new)", old=OLD, new=FIRST)
            connection.run("INSERT INTO accounts VALUES ('resting', :own, 8, NULL)", own=OTHER)
            accounts.record(connection, Account("renewing", OLD, 7), "renewal approved by voice", 10**9)

        database.migrate()

        with database.transaction() as connection:
            assert sign_in(connection, OTHER) == Account("resting", OTHER, 8)
            accounts.add_successor(connection, sign_in(connection, OLD), SECOND, 10**9 + 1)
            assert sign_in(connection, FIRST) == Account("renewing", FIRST, 9)
