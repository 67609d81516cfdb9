"""Benchmarks. Each module with a `run()` that returns figures is one name for `make bench ONLY=name`."""
