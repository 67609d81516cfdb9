"""What tests, benchmarks and scripts share: real networks, parties to drive them, speech and fuzzers."""
