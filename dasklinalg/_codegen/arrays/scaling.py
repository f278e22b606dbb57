"""Exact scaling by powers of two, for the matrices whose range would harm a factorization.

A *shift* is an array of exponents by which something was divided. It is zero for every ordinary
matrix, so that no result depends on its neighbours, and None if the whole slab is ordinary.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from dasklinalg._codegen.arrays.arithmetic import (
    larger_part,
    partwise,
    transpose,
)
from dasklinalg._codegen.arrays.library import Library
from dasklinalg._common.devices import Array, array_module

Shift = Array | None

_BEYOND_ANY_EXPONENT = 1 << 20


def ordinary_exponent(a: Array) -> int:
    """Magnitudes within this power of two of 1 can be multiplied and divided without care."""
    return int(np.finfo(a.dtype).maxexp) // 4


def is_tiny(magnitudes: Array) -> Array:
    return magnitudes < 2.0 ** -ordinary_exponent(magnitudes)


def is_extreme(magnitudes: Array) -> Array:
    ordinary = magnitudes <= 2.0 ** ordinary_exponent(magnitudes)
    return ~ordinary | (is_tiny(magnitudes) & (magnitudes > 0))


def frexp_exponent(a: Array) -> Array:
    return array_module(a).frexp(larger_part(a))[1]


def scale_up(a: Array, *shifts: Shift) -> Array:
    """Multiply by two to the sum of the shifts, in one step so that nothing is lost between."""
    given = [shift for shift in shifts if shift is not None]
    if not given:
        return a
    return partwise(array_module(a).ldexp, a, sum(given[1:], given[0]).astype(np.int32))


def scale_down(a: Array, *shifts: Shift) -> Array:
    return scale_up(a, *map(negated, shifts))


def negated(shift: Shift) -> Shift:
    return None if shift is None else -shift


def transposed(shift: Shift) -> Shift:
    return None if shift is None else transpose(shift)


def exponent_range(a: Array, axis: int | tuple[int, int], shift: Shift) -> tuple[Array, Array]:
    """The lowest and highest exponent of the nonzero entries, were ``a`` scaled down by a shift."""
    xp, nonzero = array_module(a), a != 0
    exponents = frexp_exponent(a) if shift is None else frexp_exponent(a) - shift
    low = xp.where(nonzero, exponents, _BEYOND_ANY_EXPONENT).min(axis=axis, keepdims=True)
    high = xp.where(nonzero, exponents, -_BEYOND_ANY_EXPONENT).max(axis=axis, keepdims=True)
    return low * (low <= high), high * (low <= high)


def column_shift(a: Array, chosen: Array, rows: Shift = None) -> Array:
    """The least shift that makes each column ordinary; a column too wide for that is centred."""
    xp, limit = array_module(a), ordinary_exponent(a)
    low, high = exponent_range(a, 1, rows)
    least = xp.maximum(high - limit, xp.minimum(low + limit, 0))
    # Centring must leave room for the largest entry to grow, or at least take none away.
    ceiling = 4 * limit - limit // 4
    floor = xp.maximum(xp.minimum(high - ceiling, 0), high - 4 * limit)
    centred = xp.maximum((low + high) // 2, floor)
    return xp.where(high - low <= 2 * limit, least, centred) * chosen[:, None, None]


class Balance(NamedTuple):
    """The shifts of a matrix's rows, ``(batch, m, 1)``, and columns, ``(batch, 1, n)``."""

    rows: Shift = None
    columns: Shift = None
    #: Which matrices have a shift.
    chosen: Array | None = None

    def transposed(self) -> Balance:
        return Balance(transposed(self.columns), transposed(self.rows), self.chosen)


def balance(a: Array, largest: Array, pivots: Array, *, rows: bool) -> Balance:
    """Shifts for the matrices whose largest entry or whose pivots warn of trouble.

    Shifting columns changes neither the choice of pivots nor any rounding. Shifting rows does, so
    it is optional, and done only where it narrows the widest column, whose multipliers are the
    first to underflow.
    """
    xp, sizes = array_module(a), larger_part(pivots)
    chosen = is_extreme(largest) | is_tiny(sizes.min(axis=1)) | ~xp.isfinite(sizes.max(axis=1))
    if not chosen.any():
        return Balance()
    # Most tiny pivots belong to singular matrices with ordinary entries.
    chosen[chosen.copy()] = is_extreme(larger_part(a[chosen])).any(axis=(1, 2))
    if not chosen.any():
        return Balance()

    def widest_column(shift: Shift) -> Array:
        low, high = exponent_range(a, 1, shift)
        return (high - low).max(axis=(1, 2))

    row_shift = None
    if rows:
        row_shift = exponent_range(a, 2, None)[1]
        narrows = widest_column(row_shift) < widest_column(None)
        row_shift = row_shift * (chosen & narrows)[:, None, None]
    return Balance(row_shift, column_shift(a, chosen, row_shift), chosen)


def norm_shift(library: Library, largest: Array) -> Shift:
    """The shift that an orthogonal factorization needs, given the largest entries.

    LAPACK's drivers rescale inexactly, and SciPy's geev wrongly, beyond ``eps / sqrt(tiny)``.
    Huge matrices come down to just within that and no further, to keep their small entries.
    """
    xp, limits = library.xp, np.finfo(largest.dtype)
    exponents = xp.frexp(largest)[1]
    if not library.tolerates_wide_range:
        return exponents
    if not is_extreme(largest).any():
        return None
    ceiling = -int(limits.minexp) // 2 - int(limits.nmant) - 2
    return xp.where(is_tiny(largest), exponents, xp.maximum(exponents - ceiling, 0))


def unit_shift(largest: Array) -> Shift:
    """The shift that brings the extreme ones among these magnitudes near 1."""
    extreme = is_extreme(largest)
    return frexp_exponent(largest) * extreme if extreme.any() else None


def expanded(shift: Shift, axes: int) -> Shift:
    """A shift per matrix, made to broadcast against that many core axes."""
    return None if shift is None else shift.reshape((-1,) + (1,) * axes)
