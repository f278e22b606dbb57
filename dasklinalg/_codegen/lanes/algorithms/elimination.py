"""Cholesky and LU factorization, and substitution with their factors.

All work in place, on panels of a few columns. A panel is first brought up to date by one matrix
product with what is already finished, and then eliminated column by column.
"""

from __future__ import annotations

from collections.abc import Callable
from operator import truediv

from dasklinalg._codegen.lanes.algorithms.pivoting import permute, row_of_largest, swap_rows
from dasklinalg._codegen.lanes.algorithms.products import set_identity, subtract_product
from dasklinalg._codegen.lanes.arrays import LaneArray, panels
from dasklinalg._codegen.lanes.numbers import Number, real, sqrt, where
from dasklinalg._codegen.llvm.builder import Size, span


def cholesky(a: LaneArray) -> LaneArray:
    """Turn the lower triangle into L, and return the pivots.

    The matrix is positive definite if they are all positive. The other triangle is scratch.
    """
    pivots = a.new_real(a.rows)
    for start, stop in panels(a.rows):
        subtract_product(a[start:, start:stop], a[start:, :start], a[start:stop, :start].H)
        for k in span(start, stop):
            pivots[k] = a[k, k].real
            a[k, k] = root = sqrt(pivots[k])
            for i in span(k + 1, stop):
                a[i, k] /= root
                for j in span(k + 1, i + 1):
                    a[i, j] -= a[i, k] * a[j, k].conj()
        # As in LAPACK, the rows below are multiplied by reciprocals, which spares the divider.
        below = a[stop:, start:stop].H
        _substitute(a[start:stop, start:stop], below, divide=lambda x, root: x * (1.0 / root.real))
    return pivots


def lu(a: LaneArray, steps: Size, pivoting: bool = True) -> LaneArray:
    """Crout's elimination. Returns the row that each of its ``min(m, n)`` steps swapped in."""
    swaps = a.new_real(steps)
    for start, stop in panels(steps):
        subtract_product(a[start:, start:stop], a[start:, :start], a[:start, start:stop])
        for k in span(start, stop):
            swaps[k] = row_of_largest(a[:, k], k) if pivoting else real(k)
            if pivoting:
                swap_rows(a, k, swaps[k])
            # Below a zero pivot the column is zero too, and stays so.
            pivot = where(a[k, k].abs1() == 0, 1, a[k, k])
            pivot_row = list(a[k, k + 1 : stop])
            for i in span(k + 1, a.rows):
                a[i, k] = multiplier = a[i, k] / pivot
                for j, entry in zip(span(k + 1, stop), pivot_row, strict=True):
                    a[i, j] -= multiplier * entry
        subtract_product(a[start:stop, stop:], a[start:stop, :start], a[:start, stop:])
        _substitute(a[start:stop, start:stop], a[start:stop, stop:], divide=None)
    return swaps


def _substitute(
    lower: LaneArray, b: LaneArray, divide: Callable[[Number, Number], Number] | None
) -> None:
    """Forward substitution with the triangle of one panel, which is held in registers.

    Without ``divide``, its diagonal counts as ones.
    """
    rows = [list(lower[i, : i + 1]) for i in span(lower.rows)]
    for j in span(b.columns):
        solved: list[Number] = []
        for i, (*coefficients, diagonal) in enumerate(rows):
            x = b[i, j]
            for coefficient, earlier in zip(coefficients, solved, strict=True):
                x -= coefficient * earlier
            b[i, j] = x = divide(x, diagonal) if divide else x
            solved.append(x)


def solve_triangular(t: LaneArray, b: LaneArray, lower: bool, unit_diagonal: bool = False) -> None:
    """``b = inv(t) @ b``, from one triangle of ``t``."""
    if not lower:
        t, b = t.upside_down().T.upside_down().T, b.upside_down()
    for start, stop in panels(t.rows):
        subtract_product(b[start:stop], t[start:stop, :start], b[:start])
        _substitute(t[start:stop, start:stop], b[start:stop], None if unit_diagonal else truediv)


def invert(factors: LaneArray, swaps: LaneArray, out: LaneArray) -> LaneArray:
    """Solves ``out @ L = inv(U)`` and undoes the swaps, as LAPACK does."""
    lower, x = factors.T, set_identity(out).T
    for start, stop in panels(x.rows):
        subtract_product(x[start:stop, :start], lower[start:stop, :start], x[:start, :start])
        _substitute(lower[start:stop, start:stop], x[start:stop, :stop], lambda y, d: y * (1.0 / d))
    solve_triangular(factors.T, x, lower=False, unit_diagonal=True)
    permute(x, swaps, undo=True)
    return out


def lu_solve(
    factors: LaneArray, swaps: LaneArray, b: LaneArray, trans: int = 0, any_order: bool = False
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
