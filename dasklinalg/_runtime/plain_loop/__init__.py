"""The user's own Python, run for one item after the other."""
