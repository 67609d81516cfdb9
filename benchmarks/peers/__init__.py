"""Other systems, measured beside Voxseal in the same run."""
