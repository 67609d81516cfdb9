"""The parts of the watermark benchmark."""
