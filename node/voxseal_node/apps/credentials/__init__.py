"""Verifiable credentials: a verifier's portable word that it has just checked a holder's key and voice."""
