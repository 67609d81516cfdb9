"""Offers of credentials, and the manifests of the enrollments that this verifier witnessed."""

from alembic import op

revision = "credentials_1"
down_revision = None
branch_labels = ("credentials",)
depends_on = "sender_1"


def upgrade() -> None:
    op.execute("""
        CREATE TABLE credential_offers (
            verification TEXT PRIMARY KEY,
            enrollment TEXT NOT NULL,
            factors TEXT NOT NULL,
            time BIGINT NOT NULL,
            stage TEXT NOT NULL,
            secret TEXT NOT NULL UNIQUE,
            transaction_code TEXT NOT NULL,
            tries INTEGER NOT NULL,
            expiry BIGINT NOT NULL
        )
    """)
    op.execute("CREATE TABLE witnessed (manifest TEXT PRIMARY KEY)")
