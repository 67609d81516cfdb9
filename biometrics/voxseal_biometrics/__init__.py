"""Audio in, vectors out. Knows nothing of chains or HTTP services."""
