"""TEMPORARY."""

# ruff: noqa
from dasklinalg._frontend.python.objects.lists import *
