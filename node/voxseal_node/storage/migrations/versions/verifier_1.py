"""A verifier's challenges, approvals, and fingerprints of the recordings that it has heard."""

from alembic import op
from sqlalchemy import BigInteger, Column, LargeBinary, Text

revision = "verifier_1"
down_revision = None
branch_labels = ("verifier",)
depends_on = "sender_1"


def upgrade() -> None:
    op.execute("""
        CREATE TABLE challenges (
            id TEXT PRIMARY KEY,
            enrollment TEXT NOT NULL,
            digits TEXT NOT NULL,
            language TEXT NOT NULL,
            expiry BIGINT NOT NULL
        )
    """)
    op.execute("""
        CREATE TABLE approvals (
            enrollment TEXT PRIMARY KEY,
            nonce BIGINT NOT NULL,
            waivers INTEGER NOT NULL,
            strictness INTEGER NOT NULL,
            hourly_limit INTEGER NOT NULL,
            expiry BIGINT NOT NULL
        )
    """)
    op.execute("CREATE TABLE turns (holder TEXT PRIMARY KEY, token TEXT NOT NULL, taken BIGINT NOT NULL)")
    op.execute(
        "CREATE TABLE enrollments (enrollment TEXT PRIMARY KEY, holder TEXT NOT NULL, expiry BIGINT NOT NULL)"
    )
    op.execute("CREATE INDEX enrollments_by_holder ON enrollments (holder)")
    op.create_table(
        "recordings",
        Column("id", Text, primary_key=True),
        Column("holder", Text, nullable=False),
        Column("time", BigInteger, nullable=False),
        Column("fingerprint", LargeBinary, nullable=False),
    )
    op.execute("CREATE INDEX recordings_by_holder ON recordings (holder, time)")
