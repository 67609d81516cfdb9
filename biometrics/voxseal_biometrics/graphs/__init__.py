"""Writes ONNX graphs from published weights, and runs them on the CPU. Nothing here needs torch."""
