"""The recipes' routines, from cuSOLVER and cuBLAS: batched where that pays, and else looped."""

from __future__ import annotations

from typing import Any

import numpy as np

from dasklinalg._codegen.arrays.arithmetic import (
    components,
    diagonal,
    identity_like,
    is_complex,
    transpose,
)
from dasklinalg._codegen.arrays.layout import by_columns, by_rows, copy_by_columns, copy_by_rows
from dasklinalg._codegen.arrays.library import Vectors, redo_failures
from dasklinalg._common.devices import Array
from dasklinalg._runtime.backends.cuda import (
    elimination,
    householder,
    products,
    spectral,
    thresholds,
)
from dasklinalg._runtime.backends.cuda.bindings import LOWER, UPPER, has_unbound
from dasklinalg._runtime.backends.cuda.device import cupy
from dasklinalg._runtime.backends.cuda.on_host import OnHost
from dasklinalg._runtime.backends.cuda.self_checks import Routine, run_checked


class Cusolver(OnHost):
    # Jacobi's methods sum squares, and NVIDIA documents no scaling of its own.
    tolerates_wide_range = False
    # CuPy compiles all its kernels so.
    flushes_subnormals = True

    def __init__(self) -> None:
        self.xp = cupy()

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Array:
        return self.xp.empty(shape, dtype)

    def assign(self, target: Array, source: Array) -> None:
        target[...] = source

    def largest_part(self, a: Array) -> Array:
        parts = abs(components(a))
        return parts.max(axis=1) if parts.size else self.xp.zeros(len(a), parts.dtype)

    def matmul(self, a: Array, b: Array, out: Array | None = None) -> Array:
        return products.matmul(a, b, out)

    def lu(self, a: Array, pivot: bool, is_result: bool) -> tuple[Array, Array]:
        count, m, n = a.shape
        # cuBLAS chooses a complex pivot by its modulus, and LAPACK by the sum of its parts.
        suits_cublas = m == n and not (pivot and is_result and is_complex(a))
        batched = suits_cublas and thresholds.batches_elimination(n, count)
        if pivot and not batched and thresholds.batches_by_columns(m, n, count):
            return self._eliminated(a)
        lu, pivots = copy_by_columns(self, a), self.empty((count, min(m, n)), np.int32)
        if not pivot:
            pivots[...] = self.xp.arange(1, min(m, n) + 1)
        routine = elimination.getrf_batched if batched else elimination.getrf_looped
        run_checked(routine, lu, pivots if pivot else None)
        swaps = pivots - 1
        if not pivot:
            return lu, swaps
        # cuBLAS's factors are wrong beyond a zero pivot, and a tiny complex one can give NaN.
        if is_result:
            spoilt = (diagonal(lu) == 0).any(axis=1) | ~self.xp.isfinite(lu).all(axis=(1, 2))
        elif is_complex(a):
            spoilt = ~self.xp.isfinite(diagonal(lu)).all(axis=1)
        else:
            return lu, swaps
        if spoilt.any():
            lu[spoilt], swaps[spoilt] = self._eliminated(a[spoilt])
        return lu, swaps

    def _eliminated(self, a: Array) -> tuple[Array, Array]:
        lu, pivots = copy_by_rows(self, a), self.empty((len(a), min(a.shape[1:])), np.int32)
        elimination.eliminate_batched(lu, pivots)
        return lu, pivots - 1

    def permutation(self, swaps: Array, rows: int) -> Array:
        order, matrices = self.empty((len(swaps), rows), np.int32), self.xp.arange(len(swaps))
        order[...] = self.xp.arange(rows)
        for step in range(swaps.shape[1]):
            displaced = order[:, step].copy()
            order[:, step] = order[matrices, swaps[:, step]]
            order[matrices, swaps[:, step]] = displaced
        return order

    def lu_solve(self, lu: Array, swaps: Array, b: Array, trans: int) -> Array:
        x = copy_by_columns(self, b, max(len(lu), len(swaps)))
        batched = thresholds.batches_elimination(lu.shape[1], len(x))
        routine = elimination.getrs_batched if batched else elimination.getrs_looped
        if x.size:
            run_checked(routine, by_columns(self, lu), swaps + 1, x, trans)
        return x

    def lu_invert(self, lu: Array, swaps: Array) -> Array:
        # Solving for the rows keeps ``inverse @ a - I`` small, as getri does.
        return transpose(self.lu_solve(lu, swaps, identity_like(lu)[None], 1))

    def solve_triangular(self, a: Array, b: Array, lower: bool, trans: int) -> Array:
        x = copy_by_rows(self, b, len(a))
        if x.size:
            mirrored, uplo = transpose(by_rows(self, a)), UPPER if lower else LOWER
            run_checked(elimination.trsm_batched, mirrored, transpose(x), uplo, trans)
        return x

    def cholesky(self, a: Array, lower: bool) -> Array:
        count, n, _ = a.shape
        batched = thresholds.batches_elimination(n, count)
        routine = elimination.potrf_batched if batched else elimination.potrf_looped
        status = run_checked(routine, transpose(a), UPPER if lower else LOWER)
        a[...] = self.xp.tril(a) if lower else self.xp.triu(a)
        return status

    def qr(self, a: Array, columns: int, order: Array | None = None) -> tuple[Array | None, Array]:
        (count, m, n), packed = a.shape, copy_by_columns(self, a)
        if order is not None:
            # cuSOLVER has no QR with pivoting.
            order[...] = self.xp.arange(n)
            return run_checked(householder.reflect_batched, packed, columns, order), packed
        batched = thresholds.batches_by_columns(m, n, count)
        routine = householder.reflect_batched if batched else householder.geqrf_looped
        return run_checked(routine, packed, columns), packed

    def tall_svd(self, a: Array, vectors: Vectors) -> tuple[Array, ...]:
        count, m, n = a.shape
        if m <= thresholds.BATCHED_JACOBI_SIZE:
            return self._iterate(spectral.gesvdj_batched, spectral.gesvd_looped, a, vectors)
        if thresholds.batches_svd(m, n, count):
            return self._svd_of_r(a, vectors)
        return tuple(run_checked(spectral.gesvd_looped, copy_by_columns(self, a), vectors))

    def _svd_of_r(self, a: Array, vectors: Vectors) -> tuple[Array, ...]:
        """A narrow matrix is too tall for the batched routine, but its factor R is not."""
        _, m, n = a.shape
        q, packed = self.qr(a, {"none": 0, "thin": n, "full": m}[vectors])
        u, s, vh, status = self.tall_svd(self.xp.triu(packed[:, :n]), vectors)
        if q is not None:
            q[:, :, :n] = self.matmul(q[:, :, :n], u)
        return q, s, vh, status

    def eigh(self, a: Array, lower: bool, vectors: bool) -> tuple[Array, ...]:
        options = (LOWER if lower else UPPER, vectors)
        if a.shape[1] <= thresholds.BATCHED_JACOBI_SIZE:
            return self._iterate(spectral.syevj_batched, spectral.syevd_looped, a, *options)
        if thresholds.batches_eigh(a.shape[1]) and has_unbound("XsyevBatched"):
            return self._iterate(spectral.syev_batched, spectral.syevd_looped, a, *options)
        return tuple(run_checked(spectral.syevd_looped, copy_by_columns(self, a), *options))

    def eig(self, a: Array, vectors: bool) -> tuple[Array, ...]:
        return tuple(run_checked(spectral.geev_looped, copy_by_columns(self, a), vectors))

    def _iterate(self, fast: Routine, sure: Routine, a: Array, *options: Any) -> tuple[Array, ...]:
        def run(routine: Routine, matrices: Array) -> tuple[Array, ...]:
            return tuple(run_checked(routine, copy_by_columns(self, matrices), *options))

        return redo_failures(run(fast, a), lambda failed: run(sure, a[failed]))
