"""Who spoke when, and whether a recording holds one person alone."""
