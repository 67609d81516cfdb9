"""An account may have several approved successors, since two devices can renew at once."""

from alembic import op

revision = "oidc_3"
down_revision = "oidc_2"


def upgrade() -> None:
    op.execute(
        "CREATE TABLE successors (enrollment TEXT PRIMARY KEY, account TEXT NOT NULL, time BIGINT NOT NULL)"
    )
    op.create_index("successors_by_account", "successors", ["account"])
    # An account's last approval is the one that named its successor.
    op.execute(
        "INSERT INTO successors SELECT successor, id, (SELECT COALESCE(MAX(time), 0) FROM account_events"
        " WHERE account = accounts.id AND event = 'renewal approved by voice')"
        " FROM accounts WHERE successor IS NOT NULL"
    )
    # SQLite cannot drop a unique column.
    op.execute("ALTER TABLE accounts RENAME TO former_accounts")
    op.execute(
        "CREATE TABLE accounts (id TEXT PRIMARY KEY, enrollment TEXT NOT NULL UNIQUE, expiry BIGINT NOT NULL)"
    )
    op.execute("INSERT INTO accounts SELECT id, enrollment, expiry FROM former_accounts")
    op.execute("DROP TABLE former_accounts")
