"""Branches, functions and exceptions, and which of the code that they run must be rewritten."""
