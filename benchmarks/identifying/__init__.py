"""The parts of the identification benchmark."""
