"""How many of each client's values are right, on labelled texts and a real model."""
