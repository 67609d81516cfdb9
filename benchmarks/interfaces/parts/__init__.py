"""The tables of rows. Each part has its `ROWS`, and `staged`, which sets up what they need."""
