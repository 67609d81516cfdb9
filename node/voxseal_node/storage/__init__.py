"""Where a node keeps things: its database and migrations, IPFS blocks, files and quotas."""
