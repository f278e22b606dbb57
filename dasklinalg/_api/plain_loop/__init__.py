"""Calls with ``backend="python"``, whose graphs hand the items to the user's own function."""
