"""Secret shares, and the arithmetic on them. Nothing in this package does I/O."""
