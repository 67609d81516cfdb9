"""Networks and parties for tests and benchmarks to drive."""
