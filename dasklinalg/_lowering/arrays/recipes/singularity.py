"""Zero pivots where rounding has left a singular matrix tiny ones. See `_lowering.typed`."""

from __future__ import annotations

import numpy as np

from dasklinalg._devices import Array
from dasklinalg._lowering import typed
from dasklinalg._lowering.arrays.arithmetic import (
    components,
    diagonal,
    is_complex,
    namespace,
    row_sums,
    transpose,
)
from dasklinalg._lowering.arrays.scaling import frexp_exponent, scale_up
from dasklinalg._lowering.arrays.slab import Screened


def _size(a: Array) -> Array:
    return abs(a.real) + abs(a.imag) if is_complex(a) else abs(a)


def _are_typed(rows: Array, largest: Array) -> Array:
    """For a row of real numbers per matrix, and a column of its largest."""
    xp, limits = namespace(rows), np.finfo(rows.dtype)
    digits = typed.digits(limits.nmant)
    binary, decimal = digits - frexp_exponent(largest), xp.ones(largest.shape, rows.dtype)
    for step in typed.DECIMAL_STEPS:
        finer = decimal * 10.0**step
        decimal = xp.where(largest * finer < 2.0**digits, finer, decimal)

    def is_binary(x: Array) -> Array:
        scaled = scale_up(x, binary)
        return xp.rint(scaled) == scaled

    nearest = xp.rint(rows * decimal) / decimal
    is_near = (largest < 2.0**digits) & (abs(rows - nearest) <= abs(rows) * float(limits.eps))
    return (is_binary(rows) | is_near & ~is_binary(nearest)).all(axis=1)


def clear_noise_pivots(a: Screened, lu: Array, pivots: Array) -> None:
    """Changes the factors of ``a``, and the copy of their diagonal."""
    xp, steps, eps = namespace(lu), pivots.shape[1], float(np.finfo(lu.dtype).eps)
    least = _size(pivots).min(axis=1)
    chosen = (least > 0) & (least <= a.largest * (steps * typed.SUSPICIOUS * eps))
    if not chosen.any():
        return
    # The first row settles it for nearly all other matrices, without a copy of them.
    for rows in (a.values[:, :1], a.values):
        places = xp.arange(len(lu))[chosen]
        chosen[places] = _are_typed(components(rows[places]), a.largest[places][:, None])
        if not chosen.any():
            return
    sizes = _size(lu[chosen][:, :steps, :steps])
    terms = xp.where(xp.arange(steps)[:, None] > xp.arange(steps), sizes * transpose(sizes), 0)
    is_noise = diagonal(sizes) <= row_sums(terms) * (typed.NOISE * eps)
    pivots[chosen] = xp.where(is_noise, 0, pivots[chosen])
    lu[:, xp.arange(steps), xp.arange(steps)] = pivots
