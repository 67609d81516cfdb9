"""The encrypted ids of customers who may be searched for."""

from alembic import op

revision = "customers_2"
down_revision = "customers_1"


def upgrade() -> None:
    op.execute("ALTER TABLE held_enrollments ADD COLUMN findable TEXT")
