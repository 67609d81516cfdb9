"""Signing keys, OpenID clients, accounts with their history, and what a sign-in leaves behind."""

from alembic import op

revision = "oidc_1"
down_revision = None
branch_labels = ("oidc",)
depends_on = "sender_1"

_TABLES = {
    "signing_keys": "id TEXT PRIMARY KEY, algorithm TEXT NOT NULL, start BIGINT NOT NULL, sealed TEXT NOT NULL",
    "openid_clients": "id TEXT PRIMARY KEY, client TEXT NOT NULL",
    "sign_in_options": "id INTEGER PRIMARY KEY, options TEXT NOT NULL",
    "accounts": """
        id TEXT PRIMARY KEY,
        enrollment TEXT NOT NULL UNIQUE,
        expiry BIGINT NOT NULL,
        successor TEXT UNIQUE
    """,
    "account_events": """
        account TEXT NOT NULL,
        number INTEGER NOT NULL,
        time BIGINT NOT NULL,
        event TEXT NOT NULL,
        enrollment TEXT NOT NULL,
        approver TEXT,
        reason TEXT,
        PRIMARY KEY (account, number)
    """,
    "subjects": "id TEXT PRIMARY KEY, account TEXT NOT NULL, sector TEXT NOT NULL, UNIQUE (account, sector)",
    "account_codes": """
        digest TEXT PRIMARY KEY,
        account TEXT NOT NULL,
        kind TEXT NOT NULL,
        expiry BIGINT NOT NULL,
        approver TEXT,
        reason TEXT
    """,
    "sessions": """
        digest TEXT PRIMARY KEY,
        account TEXT NOT NULL,
        enrollment TEXT NOT NULL,
        consent BIGINT NOT NULL,
        factors TEXT NOT NULL,
        time BIGINT NOT NULL,
        request TEXT,
        expiry BIGINT NOT NULL
    """,
    "authorizations": """
        code TEXT PRIMARY KEY,
        token TEXT UNIQUE,
        client TEXT NOT NULL,
        account TEXT NOT NULL,
        details TEXT NOT NULL,
        expiry BIGINT NOT NULL
    """,
}
_INDEXES = {
    "account_events": ["enrollment"],
    "account_codes": ["account", "expiry"],
    "sessions": ["account", "expiry"],
    "authorizations": ["account", "expiry"],
}


def upgrade() -> None:
    for table, columns in _TABLES.items():
        op.execute(f"CREATE TABLE {table} ({columns})")
    for table, indexed in _INDEXES.items():
        for column in indexed:
            op.create_index(f"{table}_by_{column}", table, [column])
