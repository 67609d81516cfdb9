"""A keeper's fragments, attempts and receipt log."""

from alembic import op
from sqlalchemy import BigInteger, Column, LargeBinary

revision = "keeper_1"
down_revision = None
branch_labels = ("keeper",)
depends_on = "sender_1"


def upgrade() -> None:
    op.execute("""
        CREATE TABLE fragments (
            enrollment TEXT PRIMARY KEY,
            deal TEXT NOT NULL,
            model TEXT NOT NULL,
            committee INTEGER NOT NULL,
            cid TEXT NOT NULL,
            manifest TEXT,
            neighbour TEXT,
            state TEXT NOT NULL,
            due BIGINT,
            attempts BIGINT NOT NULL DEFAULT 0
        )
    """)
    op.execute("CREATE INDEX fragments_due ON fragments (due)")
    op.execute("""
        CREATE TABLE revocations (
            enrollment TEXT, verifier TEXT, nonce BIGINT NOT NULL, PRIMARY KEY (enrollment, verifier)
        )
    """)
    op.execute("""
        CREATE TABLE attempts (
            attempt TEXT PRIMARY KEY,
            "check" TEXT NOT NULL,
            enrollment TEXT NOT NULL,
            number BIGINT NOT NULL,
            verifier TEXT NOT NULL,
            action TEXT NOT NULL,
            time BIGINT NOT NULL,
            factors INTEGER NOT NULL,
            outcome INTEGER NOT NULL,
            answered INTEGER NOT NULL,
            salt TEXT NOT NULL,
            leaf BIGINT
        )
    """)
    op.execute("CREATE INDEX attempts_by_enrollment ON attempts (enrollment, time, verifier)")
    op.execute("CREATE INDEX attempts_by_outcome ON attempts (enrollment, verifier, outcome, number)")
    op.execute("CREATE INDEX attempts_by_time ON attempts (time, attempt)")
    op.execute("CREATE INDEX attempts_unsealed ON attempts (time) WHERE leaf IS NULL")
    op.create_table(
        "subtrees",
        Column("position", BigInteger, primary_key=True, autoincrement=False),
        Column("hash", LargeBinary, nullable=False),
    )
