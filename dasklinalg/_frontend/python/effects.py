"""TEMPORARY."""

# ruff: noqa
from dasklinalg._frontend.python.state.function_trace import the_effects
