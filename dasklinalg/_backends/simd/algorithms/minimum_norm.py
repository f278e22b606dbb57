"""Least squares by QR, with the SVD of its triangular factor where directions are dropped.

Reflections and substitution are indifferent to the units of the columns. The SVD is not, so a
matrix of full rank gets only its singular values from it.
"""

from __future__ import annotations

from collections.abc import Callable

from dasklinalg._backends.jit.tracing import Cell, Size, span, when
from dasklinalg._backends.simd.algorithms.elimination import solve_triangular
from dasklinalg._backends.simd.algorithms.householder import triangularize
from dasklinalg._backends.simd.algorithms.norms import fold, largest_part
from dasklinalg._backends.simd.algorithms.products import (
    clear_below_diagonal,
    multiply,
    set_identity,
)
from dasklinalg._backends.simd.algorithms.spectral import Svd
from dasklinalg._backends.simd.algorithms.sums import sum_of_squares
from dasklinalg._backends.simd.arrays import Array
from dasklinalg._backends.simd.lanes import Mask, Real, real, sqrt, where


def column_norms(a: Array) -> Array:
    norms = a.new_real(a.columns)
    for j in span(a.columns):
        norms[j] = sqrt(sum_of_squares(a[:, j]))
    return norms


class Design:
    """A matrix from `scale_for_squaring` as ``Q @ core``, or if it is wide as ``core @ Q.H``.

    Overwrites the matrix. All that it knows lives in arrays and cells, and so outlasts a branch.
    """

    def __init__(self, a: Array, k: Size, is_wide: bool) -> None:
        self._is_wide, self._n, self._k = is_wide, a.columns, k
        tall = a.H if is_wide else a
        self._q = triangularize(tall, k)
        self._core = a.new(k, k)
        upper = self._core.H if is_wide else self._core
        upper[:] = tall[:k]
        clear_below_diagonal(upper)

        self.unfinished = Cell(Mask.none())
        svd = self._decompose(vectors=False)
        self.values = svd.values
        self.values.scale(1.0 / svd.scale)
        self.rank = Cell(real(k))
        self._is_truncated: Cell[Mask] | None = None

    def _decompose(self, vectors: bool) -> Svd:
        svd = Svd(self._core.copy(), largest_part(self._core), self._is_wide, vectors)
        self.unfinished.value |= svd.unfinished
        return svd

    def column_norms(self) -> Array:
        """Of a tall matrix."""
        return column_norms(self._core)

    def scaled_condition(self, norms: Array) -> Real:
        """Of a tall matrix with unit columns, within a factor of the root of their number."""
        inverse = self._core.new(self._k, self._k)
        set_identity(inverse).diagonal(self._k)[:] = norms
        solve_triangular(self._core.T, inverse, lower=True)
        return sqrt(sum_of_squares(inverse))

    def truncate(self, may_drop: Mask, keeps: Callable[[Size, Array], Mask], wanted: Mask) -> None:
        """Drop each direction ``i`` for which ``keeps(i, right singular vector)`` is false.

        Lanes that are not ``wanted`` have failed, and should cost their neighbours no SVD.
        """
        k, new = self._k, self._core.new
        pivots = self._core.diagonal(k)
        is_singular = fold(Mask.__or__, Mask.none(), (pivot.abs1() == 0 for pivot in pivots))
        self._is_truncated = Cell(Mask.none())
        self._left, self._right = new(k, k), new(k, k)
        self._divisors = self._core.new_real(k)
        for _ in when((wanted & (may_drop | is_singular)).any()):
            svd = self._decompose(vectors=True)
            svd.left.form(self._left)
            svd.right.form(self._right.conj())
            directions = self._expanded(self._right)
            self.rank.value = real(0)
            for i in span(k):
                is_kept = keeps(i, directions[:, i])
                self._divisors[i] = where(is_kept, self.values[i], 0)
                self.rank.value += where(is_kept, 1, 0)
            self._is_truncated.value = is_singular | (self.rank.value < k)

    def _expanded(self, y: Array) -> Array:
        """From the unknowns of the core to those of the matrix."""
        x = y.new(self._n, y.columns)
        x[: self._k] = y
        if self._is_wide:
            x[self._k :] = 0
            self._q.apply(x)
        return x

    def solve(self, b: Array) -> tuple[Array, Array]:
        """The solutions and their sums of squared residuals. Overwrites ``b``."""
        k, residuals = self._k, b.new_real(b.columns)
        residuals[:] = 0
        if not self._is_wide:
            self._q.apply_adjoint(b)
            for j in span(b.columns):
                residuals[j] = sum_of_squares(b[k:, j])
        y = b[:k].copy()
        solve_triangular(self._core, y, lower=self._is_wide)
        if self._is_truncated:
            for _ in when(self._is_truncated.value.any()):
                self._solve_truncated(self._is_truncated.value, b[:k], y, residuals)
        return self._expanded(y), residuals

    def _solve_truncated(self, chosen: Mask, b: Array, y: Array, residuals: Array) -> None:
        coefficients = multiply(self._left.H, b, out=y.new(*y.shape))
        for i, j in coefficients.indices():
            is_kept = self._divisors[i] > 0
            residuals[j] += where(chosen & ~is_kept, coefficients[i, j].abs2(), 0)
            coefficients[i, j] = where(is_kept, coefficients[i, j] / self._divisors[i], 0)
        shortest = multiply(self._right, coefficients, out=y.new(*y.shape))
        for index in y.indices():
            y[index] = where(chosen, shortest[index], y[index])
