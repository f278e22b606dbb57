"""Zero pivots where rounding has left a singular matrix tiny ones. See `_lowering.typed`."""

from __future__ import annotations

from collections.abc import Callable

from dasklinalg._jit.tracing import Cell, Size, span, when
from dasklinalg._lowering import typed
from dasklinalg._lowering.lanes.algorithms.norms import fold
from dasklinalg._lowering.lanes.arrays import LaneArray
from dasklinalg._lowering.lanes.numbers import (
    Mask,
    Real,
    elementwise,
    lanes,
    minimum,
    normalizer,
    real,
    where,
)


class _Places:
    """The last binary and decimal places that typed entries may have beside the largest."""

    def __init__(self, largest: Real) -> None:
        digits = typed.digits(lanes().limits.nmant)
        self._binary, self._decimal = normalizer(largest, digits - 1), real(1)
        for step in typed.DECIMAL_STEPS:
            finer = self._decimal * 10.0**step
            self._decimal = where(largest * finer < 2.0**digits, finer, self._decimal)
        self._has_decimals = largest < 2.0**digits

    def _is_binary(self, x: Real) -> Mask:
        return elementwise("rint", x * self._binary) == x * self._binary

    def hold(self, x: Real) -> Mask:
        decimal = elementwise("rint", x * self._decimal) / self._decimal
        is_near = self._has_decimals & (abs(x - decimal) <= abs(x) * lanes().eps)
        return self._is_binary(x) | is_near & ~self._is_binary(decimal)


def _has_equal_columns(a: LaneArray) -> Mask:
    found = Cell(Mask.none())
    for j in span(1, a.columns):
        for k in span(j):
            gaps = ((a[i, j] - a[i, k]).abs1() for i in span(a.rows))
            found.value |= fold(Real.__add__, real(0), gaps) == 0
    return found.value


def _may_repeat_a_line(lu: LaneArray) -> Mask:
    """Equal columns show in the first row of U, and equal rows in the first column of L."""
    if not lu.is_complex:
        return _has_equal_columns(lu[:1])
    multipliers = lu[:, :1].copy()
    multipliers[0, 0] = lu[0, 0] / lu[0, 0]
    return _has_equal_columns(lu[:1]) | _has_equal_columns(multipliers.T)


def _repeats_a_line(a: LaneArray) -> Mask:
    """Fused products leave a remainder of two equal columns, where LAPACK's mostly leave none.

    Equal rows cancel exactly if they are real.
    """
    found = _has_equal_columns(a)
    return found | _has_equal_columns(a.T) if a.is_complex else found


def clear_noise_pivots(
    lu: LaneArray, steps: Size, largest: Real, load: Callable[[], LaneArray]
) -> None:
    """``load`` gives the matrix that was factorized, and ``largest`` is its largest part."""
    least = fold(minimum, largest, (pivot.abs1() for pivot in lu.diagonal(steps)))
    bound = largest * (real(steps) * (typed.SUSPICIOUS * lanes().eps))
    is_suspect = (least > 0) & (least <= bound)
    for _ in when(is_suspect.any()):
        places = _Places(largest)
        # The first row of U is one of the matrix, and spares nearly all others a second load.
        may_be_typed = places.hold(largest) & places.hold(lu[0, lu.columns - 1].real)
        for _ in when((is_suspect & (may_be_typed | _may_repeat_a_line(lu))).any()):
            a = load()
            verdicts = (places.hold(Real(part)) for entry in a for part in entry.parts)
            is_typed = fold(Mask.__and__, ~Mask.none(), verdicts)
            is_chosen = is_suspect & (is_typed | _repeats_a_line(a))
            for k in span(1, steps):
                terms = (lu[k, j].abs1() * lu[j, k].abs1() for j in span(k))
                noise = fold(Real.__add__, real(0), terms) * (typed.NOISE * lanes().eps)
                lu[k, k] = where(is_chosen & (lu[k, k].abs1() <= noise), 0, lu[k, k])
