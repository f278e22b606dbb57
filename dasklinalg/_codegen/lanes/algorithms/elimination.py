"""Cholesky and LU factorization, and substitution with their factors.

All work in place, on panels of a few columns. A panel is first brought up to date by one matrix
product with what is already finished, and then eliminated column by column.
"""

from __future__ import annotations

from collections.abc import Callable
from operator import truediv

from dasklinalg._codegen.lanes.algorithms.pivoting import permute, row_of_largest, swap_rows
from dasklinalg._codegen.lanes.algorithms.products import set_identity, subtract_product
from dasklinalg._codegen.lanes.arrays import LaneArray, panels, tiles
from dasklinalg._codegen.lanes.numbers import Number, lanes, real, sqrt, where
from dasklinalg._codegen.llvm.builder import Size, span

#: Takes a tile of a matrix, and the row and the column of its first entry.
TileMover = Callable[[LaneArray, Size, Size], None]


def cholesky(
    a: LaneArray, load: TileMover | None = None, store: TileMover | None = None
) -> LaneArray:
    """Turn the lower triangle into L, and return the pivots.

    The matrix is positive definite if they are all positive. The other triangle is scratch.
    Each tile is finished in registers. So the matrix may lie elsewhere, if ``load`` fetches its
    tiles, and ``store`` is shown those of L.
    """

    def updated(top: Size, bottom: Size, left: Size, right: Size) -> LaneArray:
        tile = a.new(bottom - top, right - left)
        if load:
            load(tile, top, left)
        else:
            tile[:] = a[top:bottom, left:right]
        subtract_product(tile.H, a[left:right, :left], a[top:bottom, :left].H)
        return tile

    def finish(tile: LaneArray, top: Size, left: Size) -> None:
        a[top : top + tile.rows, left : left + tile.columns] = tile
        if store:
            store(tile, top, left)

    # A tile takes half of the registers, and has the columns of a panel.
    registers = lanes().target.register_bytes // lanes().target.vector_bytes
    height = max(1, registers // 2 // (4 * lanes().registers * (1 + a.is_complex)))
    pivots = a.new_real(a.rows)
    for start, stop in panels(a.rows):
        corner = updated(start, stop, start, stop)
        for k in span(corner.rows):
            pivots[start + k] = pivot = corner[k, k].real
            corner[k, k] = root = sqrt(pivot)
            corner[k, k + 1 :] = 0
            for i in span(k + 1, corner.rows):
                corner[i, k] /= root
                for j in span(k + 1, i + 1):
                    corner[i, j] -= corner[i, k] * corner[j, k].conj()
        finish(corner, start, start)
        for rows in tiles(a.rows - stop, height if corner.rows > 1 else 1):
            top = stop + rows[0]
            tile = updated(top, top + len(rows), start, stop)
            # As in LAPACK, these rows are multiplied by reciprocals, which spares the divider.
            _substitute(corner, tile.H, divide=lambda x, root: x * (1.0 / root.real))
            finish(tile, top, start)
    return pivots


def lu(a: LaneArray, steps: Size, pivoting: bool = True) -> LaneArray:
    """Crout's elimination. Returns the row that each of its ``min(m, n)`` steps swapped in."""
    swaps = a.new_real(steps)
    for start, stop in panels(steps):
        subtract_product(a[start:, start:stop], a[start:, :start], a[:start, start:stop])
        eliminate_panel(a, start, stop, swaps, pivoting)
        subtract_product(a[start:stop, stop:], a[start:stop, :start], a[:start, stop:])
        _substitute(a[start:stop, start:stop], a[start:stop, stop:], divide=None)
    return swaps


def eliminate_panel(
    a: LaneArray, start: Size, stop: Size, swaps: LaneArray, pivoting: bool = True
) -> None:
    """The steps of `lu` within some columns. The others only have their rows swapped."""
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
