"""Serving a node over HTTP: its routes, limits, metrics, logs and background chores."""
