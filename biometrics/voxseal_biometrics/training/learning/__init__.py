"""The one trainer, and what it can be asked to minimise."""
