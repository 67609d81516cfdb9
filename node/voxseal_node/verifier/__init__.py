"""The verifier: checks a recording, has the keepers compare it, and relays holders' signed messages to the chain."""
