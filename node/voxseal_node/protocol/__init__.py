"""What each party sends, signs and checks. Nothing in this package does I/O or reads a clock."""
