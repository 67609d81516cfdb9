"""The implementation behind the public API. Nothing here is promised to stay as it is."""
