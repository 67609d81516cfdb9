"""Selling a model: offers and licences on chain, and encrypted copies on IPFS."""
