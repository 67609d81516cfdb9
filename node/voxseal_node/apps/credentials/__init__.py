"""Verifiable credentials: a verifier's signed statement, as an SD-JWT, that it checked a holder's key and voice."""
