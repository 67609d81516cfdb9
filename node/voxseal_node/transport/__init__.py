"""HTTP between the parties: the endpoints, calling them, and serving them."""
