"""The directory of enrollments by reference, and the network file that the verifier serves."""

from alembic import op

revision = "verifier_2"
down_revision = "verifier_1"


def upgrade() -> None:
    op.execute(
        "CREATE TABLE directory (enrollment TEXT PRIMARY KEY, reference TEXT NOT NULL, holder TEXT NOT NULL)"
    )
    op.execute("CREATE INDEX directory_by_reference ON directory (reference)")
    op.execute("CREATE INDEX directory_by_holder ON directory (holder)")
    op.execute("CREATE TABLE served_network (id INTEGER PRIMARY KEY, network TEXT NOT NULL)")
