"""TEMPORARY."""

# ruff: noqa
from dasklinalg._frontend.python.merging.uncertain import *
