"""Every recipe, trained on the corpus and measured on speakers that it has not heard."""
