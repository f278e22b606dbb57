"""Cholesky and LU factorization, and substitution with their factors. All work in place."""

from __future__ import annotations

from dasklinalg._backends.jit.tracing import (
    INT64,
    Cell,
    Integer,
    Size,
    as_ir,
    backwards,
    builder,
    span,
)
from dasklinalg._backends.simd.algorithms.products import subtract_product
from dasklinalg._backends.simd.arrays import Array
from dasklinalg._backends.simd.lanes import Number, Real, lanes, maximum, real, sqrt, where


def cholesky(a: Array) -> Array:
    """Turn the lower triangle into L, column by column, and return the pivots.

    The matrix is positive definite if they are all positive.
    """
    pivots = a.new_real(a.rows)
    for j in span(a.rows):
        subtract_product(a[j:, j], a[j:, :j], a[j, :j].conj())
        pivots[j] = a[j, j].real
        a[j, j] = root = sqrt(pivots[j])
        _divide(a[j + 1 :, j], root)
    return pivots


def lu(a: Array, steps: Size, pivoting: bool = True) -> Array:
    """Crout's elimination. Returns the row that each of its ``min(m, n)`` steps swapped in."""
    swaps = a.new_real(steps)
    for k in span(steps):
        subtract_product(a[k:, k], a[k:, :k], a[:k, k])
        swaps[k] = _row_of_largest(a[:, k], k) if pivoting else real(k)
        if pivoting:
            swap_rows(a, k, swaps[k])
        # Below a zero pivot the column is zero too, and stays so.
        _divide(a[k + 1 :, k], where(a[k, k].abs1() == 0, 1, a[k, k]))
        subtract_product(a[k, k + 1 :], a[:k, k + 1 :].T, a[k, :k])
    return swaps


def _divide(x: Array, divisor: Number) -> None:
    for i in span(x.size):
        x[i] /= divisor


def _row_of_largest(column: Array, first: Size) -> Real:
    row, largest = Cell(real(first)), Cell(column[first].abs1())
    for i in span(first + 1, column.size):
        magnitude = column[i].abs1()
        row.value = where(magnitude > largest.value, i, row.value)
        largest.value = maximum(magnitude, largest.value)
    return row.value


def swap_rows(a: Array, row: Size, other: Real, other_may_be_above: bool = False) -> None:
    """Swap ``row`` with a row that differs from lane to lane."""
    if not isinstance(a.rows, int):
        _swap_lane_by_lane(a, row, other)
        return
    for i in span(0 if other_may_be_above else row + 1, a.rows):
        chosen = other == i
        for j in span(a.columns):
            x, y = a[row, j], a[i, j]
            a[row, j], a[i, j] = where(chosen, y, x), where(chosen, x, y)


def _swap_lane_by_lane(a: Array, row: Size, other: Real) -> None:
    """Selects would visit every row; scalar moves visit one for each lane."""
    code, scalar = builder(), lanes().scalar
    others = [
        Integer(code.fptosi(code.extract_element(other.ir, as_ir(lane)), INT64))
        for lane in range(lanes().count)
    ]
    for j in span(a.columns):
        for lane, i in enumerate(others):
            for vectors in zip(a.addresses((row, j)), a.addresses((i, j)), strict=True):
                here, there = (code.gep(v, [as_ir(lane)], source_etype=scalar) for v in vectors)
                x, y = code.load(here, typ=scalar), code.load(there, typ=scalar)
                code.store(y, here)
                code.store(x, there)


def permute(b: Array, swaps: Array, undo: bool = False, any_order: bool = False) -> None:
    """Repeat the row swaps of `lu` on ``b``. A caller's own swaps may come in ``any_order``."""
    for k in backwards(swaps.size) if undo else span(swaps.size):
        swap_rows(b, k, swaps[k], any_order)


def solve_triangular(t: Array, b: Array, lower: bool, unit_diagonal: bool = False) -> None:
    """``b = inv(t) @ b`` by substitution, reading one triangle of ``t``."""
    if not lower:
        t, b = t.upside_down().T.upside_down().T, b.upside_down()
    for i in span(t.rows):
        subtract_product(b[i], b[:i].T, t[i, :i])
        if not unit_diagonal:
            _divide(b[i], t[i, i])


def lu_solve(
    factors: Array, swaps: Array, b: Array, trans: int = 0, any_order: bool = False
) -> None:
    if trans == 0:
        permute(b, swaps, any_order=any_order)
        solve_triangular(factors, b, lower=True, unit_diagonal=True)
        solve_triangular(factors, b, lower=False)
    else:
        factors = factors.T if trans == 1 else factors.H
        solve_triangular(factors, b, lower=True)
        solve_triangular(factors, b, lower=False, unit_diagonal=True)
        permute(b, swaps, undo=True, any_order=any_order)
