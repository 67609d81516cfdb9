"""The holder's side of the protocol. It stores nothing: a wallet, or a service that holds keys, adds that."""
