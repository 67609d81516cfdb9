"""Schema migrations, one Alembic branch for each kind of database. They are the only definition of the tables."""
