"""Numerical tests of every function on every back end, through the public API alone.

A new operation gets a row in `calls` for the properties that all functions share, and a trial in
`trials` for its accuracy.
"""
