"""Tests, mirroring the source tree, and the rigs that they share with the benchmarks."""
