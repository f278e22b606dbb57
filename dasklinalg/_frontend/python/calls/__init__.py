"""Calls: of the user's functions, of Python's own, and of the libraries'."""
