"""The recipes' routines, from SciPy's BLAS and LAPACK.

LAPACK reads a C-ordered matrix as its transpose. Where the algebra allows, the routines use that
in place of a transposed copy.
"""

from __future__ import annotations

from types import ModuleType
from typing import Any

import numpy as np

from dasklinalg._codegen.arrays.arithmetic import (
    components,
    from_parts,
    identity_like,
    is_complex,
    real_dtype,
    row_sums,
)
from dasklinalg._codegen.arrays.layout import (
    by_columns,
    by_rows,
    copy_by_columns,
    copy_by_rows,
    empty_by_columns,
)
from dasklinalg._codegen.arrays.library import SVD_JOBS, Vectors, redo_failures
from dasklinalg._codegen.llvm.vector_products import LEAST_ROW, MOST_ROWS_ADDED
from dasklinalg._common.devices import Array
from dasklinalg._runtime.backends import REPRODUCIBLE_SIZE
from dasklinalg._runtime.backends.lapack.bands import Bands
from dasklinalg._runtime.backends.lapack.bindings import Argument, call, optimal_work
from dasklinalg._runtime.backends.lapack.buffers import BUFFERS
from dasklinalg._runtime.backends.lapack.passes import copy_stack, largest_in_rows
from dasklinalg._runtime.backends.lapack.vector_products import rows_times, times_columns

_TRANS = "NTC"


class Lapack(Bands):
    xp: ModuleType = np
    tolerates_wide_range = True
    flushes_subnormals = False
    empty = staticmethod(BUFFERS.empty)
    assign = staticmethod(copy_stack)

    def __init__(self) -> None:
        self._work_sizes: dict[tuple[Any, ...], int] = {}

    def largest_part(self, a: Array) -> Array:
        return largest_in_rows(components(a))

    def _scratch(self, length: int, dtype: Any) -> Array:
        """An array that all matrices use in turn."""
        return self.empty((1, max(length, 1)), dtype)

    def _call_with_work(
        self,
        routine: str,
        a: Array,
        before: tuple[Argument, ...],
        *after: Argument,
        size: int | None = None,
    ) -> Array:
        """Call a routine that takes ``*before, work, lwork, *after, info``; return the info."""
        key = (routine, *(argument for argument in before if isinstance(argument, str | int)))
        if key not in self._work_sizes:
            self._work_sizes[key] = size or optimal_work(routine, a.dtype, before, after)
        size, status = self._work_sizes[key], np.empty(len(a), np.int32)
        call(routine, a.dtype, *before, self._scratch(size, a.dtype), size, *after, status)
        return status

    def matmul(self, a: Array, b: Array, out: Array | None = None) -> Array:
        (_, m, k), n = a.shape, b.shape[2]
        out = self.empty((max(len(a), len(b)), m, n), a.dtype) if out is None else out
        if not out.size:
            return out
        a, b = by_rows(self, a), by_rows(self, b)
        is_real = not is_complex(a)
        if is_real and n == 1 and k >= LEAST_ROW:
            times_columns(a, b, out)
        elif is_real and m == 1 and n >= LEAST_ROW and 0 < k <= MOST_ROWS_ADDED:
            rows_times(a, b, out)
        else:
            call("gemm", a.dtype, "N", "N", n, m, k, 1.0, b, n, a, k, 0.0, out, n)
        return out

    def lu(self, a: Array, pivot: bool, is_result: bool) -> tuple[Array, Array]:
        count, m, n = a.shape
        lu, swaps = copy_by_columns(self, a), np.empty((count, min(m, n)), np.int32)
        if pivot:
            call("getrf", a.dtype, m, n, lu, m, swaps, np.empty(1, np.int32))
            swaps -= 1
        else:
            _eliminate(lu, m)
            swaps[...] = np.arange(min(m, n))
        return lu, swaps

    def permutation(self, swaps: Array, rows: int) -> Array:
        order = np.tile(np.arange(rows, dtype=np.float64), (len(swaps), 1))
        call("laswp", order.dtype, 1, order, rows, 1, swaps.shape[1], swaps + 1, 1)
        return order.astype(np.int32)

    def lu_solve(self, lu: Array, swaps: Array, b: Array, trans: int) -> Array:
        n = b.shape[1]
        lu, x = by_columns(self, lu), copy_by_columns(self, b, max(len(lu), len(swaps)))
        status = np.empty(1, np.int32)
        sides, together = _side_by_side(x, max(len(lu), len(swaps)))
        call("getrs", b.dtype, _TRANS[trans], n, sides, lu, n, swaps + 1, together, n, status)
        return x

    def lu_invert(self, lu: Array, swaps: Array) -> Array:
        lu, n = by_columns(self, lu), lu.shape[1]
        self._call_with_work("getri", lu, (n, lu, n, swaps + 1))
        return lu

    def solve_triangular(self, a: Array, b: Array, lower: bool, trans: int) -> Array:
        _, n, sides = b.shape
        a, is_conjugated = by_rows(self, a), trans == 2 and is_complex(a)
        uplo = "U" if lower else "L"
        # As LAPACK reads it, the triangle is transposed already.
        from_the_left = uplo, "N" if trans else "T", "N"
        if len(b) > 1 and _serves_many(len(a), n):
            x = copy_by_columns(self, b.conj() if is_conjugated else b)
            sides, together = _side_by_side(x, 1)
            call("trsm", a.dtype, "L", *from_the_left, n, sides, 1.0, a, n, together, n)
            return x.conj() if is_conjugated else x
        x = copy_by_rows(self, b, len(a))
        if sides == 1 and not is_conjugated:
            call("trsv", a.dtype, *from_the_left, n, a, n, x, 1)
        elif sides:
            call("trsm", a.dtype, "R", uplo, _TRANS[trans], "N", sides, n, 1.0, a, n, x, sides)
        return x

    def cholesky(self, a: Array, lower: bool) -> Array:
        n, status = a.shape[1], np.empty(len(a), np.int32)
        call("potrf", a.dtype, "U" if lower else "L", n, a, n, status)
        return status

    def qr(self, a: Array, columns: int, order: Array | None = None) -> tuple[Array | None, Array]:
        count, m, n = a.shape
        packed, tau = copy_by_columns(self, a), np.empty((count, min(m, n)), a.dtype)
        if order is None:
            self._call_with_work("geqrf", a, (m, n, packed, m, tau))
        else:
            # A column that is marked 0 is free to move.
            places = np.zeros((count, n), np.int32)
            scratch = [self._scratch(2 * n, real_dtype(a))] if is_complex(a) else []
            self._call_with_work("geqp3", a, (m, n, packed, m, places, tau), *scratch)
            order[...] = places - 1
        if not columns:
            return None, packed
        q = empty_by_columns(self, count, m, columns, a.dtype)
        q[:, :, : min(m, n)] = packed[:, :, : min(m, n)]
        self._call_with_work("orgqr", a, (m, columns, min(m, n), q, m, tau))
        return q, packed

    def tall_svd(self, a: Array, vectors: Vectors) -> tuple[Array, ...]:
        results = self._svd("gesdd", a, vectors)
        return redo_failures(results, lambda failed: self._svd("gesvd", a[failed], vectors))

    def _svd(self, routine: str, a: Array, vectors: Vectors) -> tuple[Array, ...]:
        (count, m, n), job = a.shape, SVD_JOBS[vectors]
        u = empty_by_columns(self, count, m, {"none": 0, "thin": n, "full": m}[vectors], a.dtype)
        vh = empty_by_columns(self, count, n, 0 if vectors == "none" else n, a.dtype)
        s = np.empty((count, n), real_dtype(a))
        scratch = []
        if is_complex(a):
            length = 7 * n if vectors == "none" else n * max(5 * n + 7, 2 * m + 2 * n + 1)
            scratch.append(self._scratch(length, s.dtype))
        if routine == "gesdd":
            scratch.append(self._scratch(8 * n, np.int32))
        jobs = (job,) if routine == "gesdd" else (job, job)
        arguments = (*jobs, m, n, copy_by_columns(self, a), m, s, u, m, vh, n)
        return u, s, vh, self._call_with_work(routine, a, arguments, *scratch)

    def eigh(self, a: Array, lower: bool, vectors: bool) -> tuple[Array, ...]:
        results = self._eigenpairs(a, lower) if vectors else self._eigenvalues(a, lower)
        return redo_failures(results, lambda failed: self._shifted_eigenpairs(a[failed], lower))

    def _eigenpairs(self, a: Array, lower: bool) -> tuple[Array, ...]:
        count, n, _ = a.shape
        basis, values = copy_by_columns(self, a), np.empty((count, n), real_dtype(a))
        reals, integers = 2 * n * n + 5 * n + 1, 5 * n + 3
        scratch: list[Argument] = [self._scratch(integers, np.int32), integers]
        if is_complex(a):
            scratch = [self._scratch(reals, values.dtype), reals, *scratch]
        arguments = ("V", "L" if lower else "U", n, basis, n, values)
        return values, basis, self._call_with_work("syevd", a, arguments, *scratch)

    def _shifted_eigenpairs(self, a: Array, lower: bool) -> tuple[Array, ...]:
        """The QR iteration can stall on a block of tiny entries, but not on a large diagonal."""
        shift = 2 * np.sqrt(row_sums(np.square(components(a))))[:, None]
        values, basis, status = self._eigenpairs(a + shift[:, None] * identity_like(a), lower)
        return values - shift, basis, status

    def _eigenvalues(self, a: Array, lower: bool) -> tuple[Array, ...]:
        """As syevd, but graded matrices go to steqr. sterf works on the squares of their entries,
        and where those underflow it gives wrong values without a word."""
        count, n, _ = a.shape
        reduced, tau = copy_by_columns(self, a), self._scratch(n, a.dtype)
        values, beside = np.zeros((2, count, n), real_dtype(a))
        arguments = ("L" if lower else "U", n, reduced, n, values, beside, tau)
        status = self._call_with_work("sytrd", a, arguments)
        small = np.finfo(a.dtype).eps * np.maximum(abs(values), abs(beside)).max(1, keepdims=True)
        is_graded = ((beside != 0) & (abs(beside) < small)).any(axis=1)
        d, e, graded_status = values[is_graded], beside[is_graded], status[is_graded]
        beside[is_graded] = 0
        call("sterf", values.dtype, n, values, beside, status)
        if len(d):
            unused = self._scratch(1, d.dtype)
            call("steqr", d.dtype, "N", n, d, e, unused, 1, unused, graded_status)
            values[is_graded], status[is_graded] = d, graded_status
        return values, reduced, status

    def eig(self, a: Array, vectors: bool) -> tuple[Array, ...]:
        count, n, _ = a.shape
        basis = empty_by_columns(self, count, n, n if vectors else 0, a.dtype)
        parts = [np.empty((count, n), a.dtype) for _ in range(1 if is_complex(a) else 2)]
        scratch = [self._scratch(2 * n, real_dtype(a))] if is_complex(a) else []
        job, no_left_vectors = "V" if vectors else "N", self._scratch(1, a.dtype)
        arguments = ("N", job, n, copy_by_columns(self, a), n, *parts, no_left_vectors, 1, basis, n)
        # The least workspace keeps geev from blocking, which only slows small matrices down.
        size = 4 * n if n < 64 else None
        status = self._call_with_work("geev", a, arguments, *scratch, size=size)
        return parts[0] if is_complex(a) else from_parts(*parts), basis, status

    def schur(self, a: Array) -> tuple[Array, ...]:
        count, n, _ = a.shape
        t, z = copy_by_columns(self, a), empty_by_columns(self, count, n, n, a.dtype)
        scratch = [self._scratch(n, real_dtype(a))] if is_complex(a) else []
        # Without sorting, the function that selects and the flags for it are never read.
        unused = self._scratch(1, np.int32)
        arguments = ("V", "N", unused, n, t, n, unused, *self._room_for_values(a), z, n)
        # As for geev, blocking only slows small matrices down.
        size = 4 * n if n < 64 else None
        return t, z, self._call_with_work("gees", a, arguments, *scratch, unused, size=size)

    def reorder_schur(self, t: Array, z: Array, chosen: Array) -> tuple[Array, ...]:
        t, z, n = copy_by_columns(self, t), copy_by_columns(self, z), t.shape[1]
        count, unused = self._scratch(1, np.int32), self._scratch(1, t.dtype)
        scratch = [] if is_complex(t) else [self._scratch(1, np.int32), 1]
        form = (np.ascontiguousarray(chosen), n, t, n, z, n, *self._room_for_values(t))
        arguments = ("N", "V", *form, count, unused, unused)
        return t, z, self._call_with_work("trsen", t, arguments, *scratch, size=n)

    def sylvester(self, r: Array, s: Array, c: Array) -> tuple[Array, ...]:
        (count, m, n), x = c.shape, copy_by_columns(self, c)
        scales, status = np.empty(count, real_dtype(c)), np.empty(count, np.int32)
        triangles = by_columns(self, r), m, by_columns(self, s), n
        call("trsyl", c.dtype, "N", "N", 1, m, n, *triangles, x, m, scales, status)
        return x, status | (scales != 1)

    def _room_for_values(self, a: Array) -> list[Array]:
        """For eigenvalues that are not wanted. Those of a real matrix come in two parts."""
        return [self._scratch(a.shape[1], a.dtype) for _ in range(1 if is_complex(a) else 2)]


def _serves_many(matrices: int, n: int) -> bool:
    """Whether the right sides of a whole stack go in one call. That changes their last bits."""
    return matrices == 1 and n > REPRODUCIBLE_SIZE


def _side_by_side(x: Array, matrices: int) -> tuple[int, Array]:
    """For right sides that are stored by columns: how many a call takes, and the stack of calls."""
    count, n, sides = x.shape
    return (count * sides, x[:1]) if _serves_many(matrices, n) else (sides, x)


def _eliminate(a: Array, lead: int) -> None:
    """LU without pivoting, which LAPACK lacks, by halving the columns. ``lead`` is ``lda``."""
    _, m, n = a.shape
    if n == 1 and m > 1:
        call("trsm", a.dtype, "R", "U", "N", "N", m - 1, 1, 1.0, a, lead, a[:, 1:], lead)
    if min(m, n) == 1:
        return
    k = min(m, n) // 2
    below, right, rest = a[:, k:, :k], a[:, :k, k:], a[:, k:, k:]
    _eliminate(a[:, :, :k], lead)
    call("trsm", a.dtype, "L", "L", "N", "U", k, n - k, 1.0, a, lead, right, lead)
    factors = (below, lead, right, lead)
    call("gemm", a.dtype, "N", "N", m - k, n - k, k, -1.0, *factors, 1.0, rest, lead)
    _eliminate(rest, lead)
