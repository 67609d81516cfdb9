"""The OpenID Connect provider, and the accounts that its subjects name."""
