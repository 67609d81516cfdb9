"""Whether a recording was made for this sign-in: it says the phrase, and it has not been used before."""
