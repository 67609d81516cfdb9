"""Measuring a model on labelled speech: reading the data, scoring trials, error rates and the report."""
