"""TEMPORARY."""

# ruff: noqa
from dasklinalg._frontend.python.rewriting.source import *
