"""The public functions, by topic, and the types of their results."""
