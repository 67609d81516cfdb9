"""Statements go straight to the driver, so what SQLAlchemy would otherwise see to is tested here."""

from contextlib import closing

import pytest

from voxseal_errors import UnavailableError
from voxseal_node.storage.database import Database, DuplicateError

INSERT = "INSERT INTO marks VALUES (:name, 1)"


@pytest.fixture
def database(tmp_path):
    with closing(Database(Database.file_url(tmp_path / "sender.sqlite"), "sender")) as opened:
        opened.migrate()
        yield opened


def test_a_transaction_that_fails_leaves_nothing_and_the_next_one_works(database):
    with pytest.raises(DuplicateError), database.transaction() as connection:
        connection.run(INSERT, name="twice")
        connection.run(INSERT, name="twice")
    with database.transaction() as connection:
        assert connection.rows("SELECT name FROM marks") == []
        assert connection.run(INSERT, name="twice") == 1


def test_the_drivers_words_are_not_repeated(database):
    with pytest.raises(UnavailableError) as raised, database.connection() as connection:
        connection.rows("SELECT json_extract('{}', :path)", path="private")
    assert "private" in str(raised.value.__context__)
    assert "private" not in str(raised.value) and raised.value.__suppress_context__


def test_one_lost_connection_replaces_all_the_others(database):
    with database.connection() as first, database.connection() as second:
        pooled = [connection.raw.connection.dbapi_connection for connection in (first, second)]
    for connection in pooled:
        connection.close()
    with pytest.raises(UnavailableError), database.connection() as first:
        first.read_cursor("any")
    with database.connection() as first, database.connection() as second:
        assert first.read_cursor("any") == second.read_cursor("any") == 0
