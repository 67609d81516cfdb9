"""The verifier: hears a voice, asks the keepers, and relays holders' signed messages to the chain."""
