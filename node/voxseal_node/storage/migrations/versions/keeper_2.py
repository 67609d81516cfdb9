"""A keeper's galleries and searches."""

from alembic import op
from sqlalchemy import Column, LargeBinary, Text

revision = "keeper_2"
down_revision = "keeper_1"


def upgrade() -> None:
    op.add_column("fragments", Column("witness", Text))
    op.add_column("fragments", Column("ciphertext", LargeBinary))
    op.execute("""
        CREATE TABLE changes (
            revision BIGINT PRIMARY KEY,
            history TEXT NOT NULL,
            enrollment TEXT NOT NULL,
            verifier TEXT NOT NULL,
            committee INTEGER NOT NULL,
            manifest TEXT NOT NULL,
            model TEXT NOT NULL,
            threshold INTEGER NOT NULL,
            expiry BIGINT NOT NULL,
            nonce BIGINT NOT NULL,
            noticed BIGINT NOT NULL,
            ended BIGINT
        )
    """)
    op.execute("CREATE INDEX changes_by_enrollment ON changes (enrollment)")
    op.execute("CREATE INDEX changes_by_end ON changes (ended) WHERE ended IS NOT NULL")
    op.execute("""
        CREATE TABLE searches (
            attempt TEXT PRIMARY KEY,
            search TEXT NOT NULL,
            revision BIGINT NOT NULL,
            expiry BIGINT NOT NULL,
            found TEXT
        )
    """)
