"""The faults benchmark's parts: the people whom it follows, and what it does to their network."""
