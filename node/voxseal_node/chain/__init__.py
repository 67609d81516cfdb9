"""Reading the contracts and sending them transactions, with web3.py."""
