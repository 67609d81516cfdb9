"""What guardians have signed, and the voice that each fragment belongs to."""

from alembic import op
from sqlalchemy import Column, Text

revision = "keeper_3"
down_revision = "keeper_2"


def upgrade() -> None:
    op.add_column("fragments", Column("holder", Text))
    op.add_column("fragments", Column("tag", Text))
    op.execute("CREATE INDEX fragments_by_holder ON fragments (holder)")
    op.execute("""
        CREATE TABLE guardian_actions (
            digest TEXT,
            guardian TEXT,
            action TEXT NOT NULL,
            verifier TEXT,
            time BIGINT NOT NULL,
            enrollment TEXT NOT NULL,
            holder TEXT NOT NULL,
            tag TEXT NOT NULL,
            deadline BIGINT NOT NULL,
            signed TEXT NOT NULL,
            released_by TEXT,
            PRIMARY KEY (digest, guardian)
        )
    """)
    op.execute("CREATE INDEX guardian_actions_by_enrollment ON guardian_actions (enrollment, verifier)")
    op.execute("CREATE INDEX guardian_actions_by_holder ON guardian_actions (holder, verifier)")
