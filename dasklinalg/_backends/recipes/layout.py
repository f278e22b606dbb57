"""Storage orders for libraries, whose routines all read matrices column by column."""

from __future__ import annotations

from typing import Any

from dasklinalg._backends import Array
from dasklinalg._backends.recipes.arrays import transpose
from dasklinalg._backends.recipes.library import Library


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


def reflectors_for_q(library: Library, packed: Array, columns: int) -> Array:
    """A copy of geqrf's reflectors, in the room that orgqr needs for that many columns of Q."""
    count, m, n = packed.shape
    q = empty_by_columns(library, count, m, columns, packed.dtype)
    q[:, :, : min(m, n)] = packed[:, :, : min(m, n)]
    return q
