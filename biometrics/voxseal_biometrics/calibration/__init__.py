"""Fits a projection and thresholds to labelled speech, and writes them as a model pack."""
