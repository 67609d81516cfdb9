"""What every account that sends transactions needs. The keeper's and the verifier's schemas build on it."""

from alembic import op
from sqlalchemy import BigInteger, Column, LargeBinary, Text

revision = "sender_1"
down_revision = None
branch_labels = ("sender",)


def upgrade() -> None:
    op.execute("CREATE TABLE marks (name TEXT PRIMARY KEY, value BIGINT NOT NULL)")
    op.execute("CREATE TABLE quotas (name TEXT PRIMARY KEY, hour BIGINT NOT NULL, used BIGINT NOT NULL)")
    op.create_table(
        "transactions",
        Column("nonce", BigInteger, primary_key=True, autoincrement=False),
        Column("subject", Text, nullable=False, index=True),
        Column("recipient", Text),
        Column("data", LargeBinary, nullable=False),
        Column("value", Text, nullable=False),  # Wei overflow a BIGINT.
        Column("gas", BigInteger, nullable=False),
        Column("tip", BigInteger, nullable=False),
        Column("max_fee", BigInteger, nullable=False),
        Column("hashes", Text, nullable=False),
        Column("priced", BigInteger, nullable=False),
    )
