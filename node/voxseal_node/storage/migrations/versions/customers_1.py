"""API keys, the enrollments that a service holds for its customers, and the keys to their gathered clips."""

from alembic import op

revision = "customers_1"
down_revision = None
branch_labels = ("customers",)
depends_on = "sender_1"


def upgrade() -> None:
    op.execute(
        "CREATE TABLE api_keys (name TEXT PRIMARY KEY, digest TEXT NOT NULL UNIQUE, time BIGINT NOT NULL)"
    )
    op.execute("""
        CREATE TABLE held_enrollments (
            enrollment TEXT PRIMARY KEY,
            customer TEXT NOT NULL,
            number INTEGER NOT NULL,
            stage TEXT NOT NULL,
            enrolled BIGINT,
            due BIGINT,
            sealed TEXT NOT NULL,
            UNIQUE (customer, number)
        )
    """)
    op.execute("CREATE INDEX held_enrollments_by_due ON held_enrollments (due)")
    op.execute(
        "CREATE TABLE gatherings (customer TEXT PRIMARY KEY, salt TEXT NOT NULL, expiry BIGINT NOT NULL)"
    )
