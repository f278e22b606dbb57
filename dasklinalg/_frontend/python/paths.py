"""TEMPORARY."""

# ruff: noqa
from dasklinalg._frontend.python.state.paths import *
from dasklinalg._frontend.python.state.function_trace import the_paths
