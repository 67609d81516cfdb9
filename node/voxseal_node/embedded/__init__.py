"""A whole network in one process, for trying and developing. It has one operator, so no privacy from them."""
