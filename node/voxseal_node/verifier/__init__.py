"""The verifier: checks a recording, has the keepers score it, and relays holders' signed messages to the chain."""
