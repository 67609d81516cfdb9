"""The parts of the diarization benchmark."""
