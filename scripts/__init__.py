"""Maintenance programs, each run as `python -m scripts.NAME`."""
