"""Reading and writing the contracts, over plain JSON-RPC."""
