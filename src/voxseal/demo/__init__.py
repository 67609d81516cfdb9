"""`voxseal demo`, and the synthetic voices that it uses."""
