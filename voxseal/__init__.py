"""Voice identity with no voiceprint database."""
