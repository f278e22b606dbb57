"""The solvers and the Cholesky factorization of band matrices."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np

from dasklinalg._codegen.arrays.arithmetic import first_place, larger_part
from dasklinalg._codegen.arrays.recipes.solvers import solve_balanced
from dasklinalg._codegen.arrays.scaling import (
    Balance,
    Shift,
    column_shift,
    frexp_exponent,
    is_extreme,
    is_tiny,
    scale_down,
    scale_up,
    transposed,
)
from dasklinalg._codegen.arrays.slab import Screened, Slab
from dasklinalg._codegen.doubts import small_band_pivot
from dasklinalg._common.devices import Array

#: The shifts of a matrix, and what solves with the shifted matrix.
_Factored = tuple[Balance, Callable[[Array], Array]]


def _rows(slab: Slab) -> np.ndarray:
    """For each place of the storage, its row in the matrix."""
    below, above = slab.options["below"], slab.options["above"]
    return np.arange(slab.problem.sizes["n"]) + np.arange(-above, below + 1)[:, None]


def _is_inside(slab: Slab) -> Array:
    def mask() -> Array:
        rows = _rows(slab)
        return slab.xp.asarray((rows >= 0) & (rows < slab.problem.sizes["n"]))

    return slab.once("inside", [], mask)


def _read(slab: Slab, is_hermitian: bool) -> Screened:
    """With zeros for what is not part of the matrix."""
    ab, above = slab.operands["ab"], slab.options["above"]
    band = slab.xp.where(_is_inside(slab), ab, 0)
    if is_hermitian:
        band[:, above] = band[:, above].real
    return slab.screen(band)


def _lu(slab: Slab) -> _Factored:
    library, below = slab.library, slab.options["below"]
    ab, largest = _read(slab, is_hermitian=False)
    shifts, chosen = Balance(), is_extreme(larger_part(ab).max(axis=1)).any(axis=1)
    if chosen.any():
        # The columns of the storage are those of the matrix.
        shifts = Balance(None, column_shift(ab, chosen), chosen)
        ab, largest = slab.measure(scale_down(ab, shifts.columns))
    lu, swaps = library.band_lu(ab, below)
    pivots = larger_part(lu[:, ab.shape[1] - 1])
    slab.report(first_place(pivots == 0))
    if share := small_band_pivot(slab.problem):
        slab.doubt(~(pivots.min(axis=1) >= largest * share))
    return shifts, functools.partial(library.band_lu_solve, lu, swaps, below)


def _cholesky(slab: Slab) -> tuple[Array, Shift, Shift]:
    """The factor, and the shifts by row and by column that brought tiny diagonal entries near 1."""
    above, n = slab.options["above"], slab.problem.sizes["n"]
    ab, rows, columns = _read(slab, is_hermitian=True).values, None, None
    if (chosen := is_tiny(ab[:, above].real)).any():
        shift = frexp_exponent(ab[:, above]) // 2 * chosen
        rows, columns = shift[:, slab.xp.asarray(_rows(slab).clip(0, n - 1))], shift[:, None]
        ab = scale_down(ab, rows, columns)
    factor, status = slab.library.band_cholesky(ab, not above)
    roots = factor[:, above].real
    slab.report(status)
    # An indefinite matrix can overflow into a NaN pivot, which LAPACK takes for positive.
    slab.report(first_place(slab.xp.isnan(roots)))
    if share := small_band_pivot(slab.problem):
        slab.doubt((roots * roots < ab[:, above].real * share).any(axis=1))
    return factor, rows, columns


def _hermitian(slab: Slab) -> _Factored:
    factor, _, columns = _cholesky(slab)
    chosen = None if columns is None else columns.any(axis=(1, 2))
    solve = slab.library.band_cho_solve
    shifts = Balance(transposed(columns), columns, chosen)
    return shifts, functools.partial(solve, factor, not slab.options["above"])


def solve(slab: Slab) -> None:
    factorize = _lu if slab.problem.name == "solve_banded" else _hermitian
    shifts, solve_shifted = slab.once("factors", ["ab"], lambda: factorize(slab))
    slab.store(solve_balanced(shifts, 0, slab.read_sides("b"), lambda b, _: solve_shifted(b)))


def cholesky(slab: Slab) -> None:
    (factor, rows, columns), ab = _cholesky(slab), slab.operands["ab"]
    above = slab.options["above"]
    slab.store(slab.xp.where(_is_inside(slab), scale_up(factor, columns if above else rows), ab))
