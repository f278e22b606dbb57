"""LAPACK's routines for band matrices, as `Library` describes them."""

from __future__ import annotations

import numpy as np

from dasklinalg._codegen.arrays.arithmetic import transpose
from dasklinalg._common.devices import Array
from dasklinalg._runtime.backends.lapack.bindings import call
from dasklinalg._runtime.backends.lapack.buffers import BUFFERS


def _by_columns(a: Array, count: int = 1, spare_rows: int = 0) -> Array:
    """A copy below some rows of zeros, with a lone matrix repeated ``count`` times."""
    _, m, n = a.shape
    copy = transpose(BUFFERS.empty((max(count, len(a)), n, spare_rows + m), a.dtype))
    copy[:, :spare_rows], copy[:, spare_rows:] = 0, a
    return copy


def _as_by_columns(a: Array) -> Array:
    return transpose(np.ascontiguousarray(transpose(a)))


class Bands:
    def band_lu(self, ab: Array, below: int) -> tuple[Array, Array]:
        count, m, n = ab.shape
        lu, swaps = _by_columns(ab, spare_rows=below), np.empty((count, n), np.int32)
        status = np.empty(1, np.int32)
        call("gbtrf", ab.dtype, n, n, below, m - below - 1, lu, m + below, swaps, status)
        return lu, swaps

    def band_lu_solve(self, lu: Array, swaps: Array, below: int, b: Array) -> Array:
        (_, m, n), x, status = lu.shape, _by_columns(b, len(lu)), np.empty(1, np.int32)
        lu, above = _as_by_columns(lu), m - 2 * below - 1
        call("gbtrs", b.dtype, "N", n, below, above, b.shape[2], lu, m, swaps, x, n, status)
        return x

    def band_cholesky(self, ab: Array, lower: bool) -> tuple[Array, Array]:
        (count, m, n), factor = ab.shape, _by_columns(ab)
        status = np.empty(count, np.int32)
        call("pbtrf", ab.dtype, "L" if lower else "U", n, m - 1, factor, m, status)
        return factor, status

    def band_cho_solve(self, factor: Array, lower: bool, b: Array) -> Array:
        (_, m, n), x, status = factor.shape, _by_columns(b, len(factor)), np.empty(1, np.int32)
        factor, uplo = _as_by_columns(factor), "L" if lower else "U"
        call("pbtrs", b.dtype, uplo, n, m - 1, b.shape[2], factor, m, x, n, status)
        return x
