"""Tests of a whole network."""
