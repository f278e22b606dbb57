"""LAPACK's conventions, which every library follows: storage by columns, and typed names."""

from __future__ import annotations

from typing import Any

import numpy as np

from dasklinalg._codegen.arrays.arithmetic import transpose
from dasklinalg._codegen.arrays.library import Library
from dasklinalg._common.devices import Array


def empty_by_columns(library: Library, count: int, m: int, n: int, dtype: Any) -> Array:
    return transpose(library.empty((count, n, m), dtype))


def copy_by_rows(library: Library, a: Array, count: int = 1) -> Array:
    """A C-contiguous copy, with a lone matrix repeated ``count`` times."""
    copy = library.empty((max(count, len(a)), *a.shape[1:]), a.dtype)
    library.assign(copy, a)
    return copy


def copy_by_columns(library: Library, a: Array, count: int = 1) -> Array:
    return transpose(copy_by_rows(library, transpose(a), count))


def by_rows(library: Library, a: Array) -> Array:
    """``a`` itself if it is C-contiguous, and else such a copy."""
    return a if a.flags.c_contiguous else copy_by_rows(library, a)


def by_columns(library: Library, a: Array) -> Array:
    return transpose(by_rows(library, transpose(a)))


def routine_name(routine: str, dtype: np.dtype[Any]) -> str:
    """The full name of a routine that is given as for real matrices, without its prefix."""
    if dtype.kind == "c":
        routine = routine.replace("syev", "heev").replace("sytrd", "hetrd")
        routine = routine.replace("orgqr", "ungqr")
    return {"f": "s", "d": "d", "F": "c", "D": "z"}[dtype.char] + routine
