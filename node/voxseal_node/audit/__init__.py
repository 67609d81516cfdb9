"""Collecting receipts from keepers, and proving them against the chain."""
