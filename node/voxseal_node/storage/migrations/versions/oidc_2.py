"""Which sessions began with a code that the service issued."""

from alembic import op

revision = "oidc_2"
down_revision = "oidc_1"


def upgrade() -> None:
    op.execute("ALTER TABLE sessions ADD COLUMN admitted INTEGER NOT NULL DEFAULT 0")
