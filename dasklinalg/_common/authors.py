"""Whose code a file holds. Every part of the package that needs to know asks here."""

from __future__ import annotations

import enum
import functools
import os
import sys
import sysconfig
from pathlib import PurePath
from types import FunctionType
from typing import Any

import numpy
import scipy


class Author(enum.IntEnum):
    """From the nearest to us to the nearest to the user."""

    OURS = 0
    #: NumPy, SciPy and the standard library.
    LIBRARY = 1
    #: Any other installed package.
    PACKAGE = 2
    USER = 3


def _folder_of(file: str) -> str:
    return os.path.dirname(file) + os.sep


_OURS = _folder_of(os.path.dirname(__file__))
_SCIENTIFIC = _folder_of(numpy.__file__), _folder_of(scipy.__file__)
_STANDARD = (
    sysconfig.get_path("stdlib") + os.sep,
    _folder_of(os.__file__),
    # Windows keeps the compiled modules of the standard library beside its folder.
    os.path.join(sys.base_exec_prefix, "DLLs", ""),
    "<frozen ",
)
#: Compiled modules give the relative names of their sources.
_CYTHON = ".pyx", ".pxd", ".pxi"


@functools.lru_cache(maxsize=4096)
def author_of(file: str) -> Author:
    """A module's name tells nothing, since a user's file may be called ``wave.py``."""
    if file.startswith(_OURS):
        return Author.OURS
    if file.startswith(_SCIENTIFIC) or file.endswith(_CYTHON):
        return Author.LIBRARY
    if not {"site-packages", "dist-packages"}.isdisjoint(PurePath(file).parts):
        return Author.PACKAGE
    return Author.LIBRARY if file.startswith(_STANDARD) else Author.USER


def author_of_module(name: str | None) -> Author:
    module: Any = sys.modules.get(name or "builtins")
    if (name or "builtins") in sys.builtin_module_names:
        return Author.LIBRARY
    return author_of(getattr(module, "__dict__", {}).get("__file__") or "")


def is_users(file: str) -> bool:
    """Whether its lines are those that an error names."""
    return author_of(file) >= Author.PACKAGE


def is_users_function(function: Any, package: str) -> bool:
    """The package of the vectorized function counts as the user's, even if it is installed."""
    if type(function) is not FunctionType:
        return False
    author = author_of(function.__code__.co_filename)
    own_package = function.__globals__.get("__name__", "").partition(".")[0]
    return author is Author.USER or (author is Author.PACKAGE and own_package == package)
