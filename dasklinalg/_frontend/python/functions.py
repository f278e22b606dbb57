"""TEMPORARY."""

# ruff: noqa
from dasklinalg._frontend.python.calls.functions import like_a_users
