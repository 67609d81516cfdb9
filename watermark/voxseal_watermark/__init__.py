"""Mark a speaker model, prove that a suspect came from it, and say whose copy it was."""
