"""Bad input for every endpoint, parser and stated limit."""
