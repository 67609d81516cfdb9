"""A keeper's fragment keys."""

from alembic import op

revision = "vault_1"
down_revision = None
branch_labels = ("vault",)


def upgrade() -> None:
    op.execute("CREATE TABLE fragment_keys (enrollment TEXT PRIMARY KEY, secret BLOB NOT NULL)")
