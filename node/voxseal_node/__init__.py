"""The protocol, the keeper and verifier services, and their access to the chain and IPFS."""
