"""The tables of rows. Each part has its `ROWS`, and `set_up`, which sets up what they need."""
