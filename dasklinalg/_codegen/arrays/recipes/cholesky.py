"""The Cholesky factorization."""

from __future__ import annotations

from dasklinalg._codegen.arrays.arithmetic import diagonal, first_place
from dasklinalg._codegen.arrays.scaling import (
    Shift,
    frexp_exponent,
    is_tiny,
    scale_down,
    scale_up,
    transposed,
)
from dasklinalg._codegen.arrays.slab import Slab
from dasklinalg._codegen.doubts import small_pivot
from dasklinalg._common.devices import Array


def symmetric_shift(a: Array, chosen: Array) -> Shift:
    """A shift of rows that, with the same of columns, brings chosen diagonal entries near 1."""
    return (frexp_exponent(diagonal(a)) // 2 * chosen)[:, :, None] if chosen.any() else None


def factorize_in_place(slab: Slab, a: Array, lower: bool) -> None:
    ratio = small_pivot(slab.problem) * a.shape[1]
    least = diagonal(a).real * ratio if ratio else None
    status = slab.library.cholesky(a, lower)
    roots = diagonal(a)
    if ratio:
        # Not every library leaves the pivot at which it gave up.
        slab.doubt((status > 0) | (roots.real * roots.real < least).any(axis=1))
    # An indefinite matrix can overflow into a NaN pivot, which OpenBLAS takes for positive.
    lost = ~slab.xp.isfinite(roots)
    if lost.any():
        place = first_place(lost)
        status = slab.xp.where((place > 0) & ((status == 0) | (place < status)), place, status)
    slab.report(status)


def cholesky(slab: Slab) -> None:
    (output,), lower = slab.outputs, not slab.options["upper"]
    a = slab.read_triangle("a", lower, "real", out=output).values
    # The diagonal bounds every partial sum, so only underflow can do harm.
    rows = symmetric_shift(a, is_tiny(diagonal(a).real))
    if rows is not None:
        a = slab.xp.ascontiguousarray(scale_down(a, rows, transposed(rows)))
    factorize_in_place(slab, a, lower)
    if a is not output:
        slab.store(scale_up(a, rows if lower else transposed(rows)))
