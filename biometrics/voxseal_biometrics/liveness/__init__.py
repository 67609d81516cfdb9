"""Whether a recording was made for this sign-in: one person says the phrase, and it is no replay."""
