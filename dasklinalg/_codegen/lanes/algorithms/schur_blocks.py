"""The diagonal blocks of a Schur form: LAPACK's standard form for them, and their order.

All is done by plane rotations, which are exactly the identity in the lanes that need none.
Matrices must come from `scale_for_squaring`.
"""

from __future__ import annotations

import itertools

from dasklinalg._codegen.lanes.algorithms.norms import largest_part
from dasklinalg._codegen.lanes.algorithms.schur import eigenvalues, rotate
from dasklinalg._codegen.lanes.arrays import LaneArray
from dasklinalg._codegen.lanes.numbers import (
    Complex,
    Mask,
    Number,
    lanes,
    larger_magnitude,
    normalizer,
    real,
    rounded,
    sqrt,
    where,
)
from dasklinalg._codegen.llvm.builder import Cell, Size, backwards, repeat, span, when

#: In eps of the two blocks, what their swap may leave below the diagonal. It is that of laexc.
_MOST_LEFT_BELOW = 10


def _direction(x: Number, y: Number, is_wanted: Mask) -> tuple[Number, Number]:
    """The unit vector along ``(x, y)``, or ``(1, 0)`` if that is zero or not wanted."""
    size = larger_magnitude(larger_magnitude(real(0), x), y)
    scale, is_wanted = normalizer(size), is_wanted & (size > 0)
    x, y = rounded(x * scale), rounded(y * scale)
    inverse = 1.0 / sqrt(x.abs2() + y.abs2())
    return where(is_wanted, x * inverse, 1), where(is_wanted, y * inverse, 0)


def _turn(
    t: LaneArray, z: LaneArray, k: Size, block: tuple[Size, Size], cosine: Number, sine: Number
) -> None:
    """A similarity in the plane of k and k + 1, which lie within this start and stop of a block."""
    start, stop = block
    for rows in t[k : k + 2, start:], t.H[k : k + 2, :stop], z.H[k : k + 2]:
        rotate(rows, cosine, sine)


def _equalize_diagonals(t: LaneArray, z: LaneArray) -> None:
    """Of the real blocks whose eigenvalues are complex."""
    for k in span(t.rows - 1):
        a, b, c, d = t[k, k], t[k, k + 1], t[k + 1, k], t[k + 1, k + 1]
        gap, total = a - d, b + c
        # It is rounded as in `eigenvalues`, so that the two agree on what is a pair.
        half_gap = rounded(gap * 0.5)
        is_uneven = (half_gap * half_gap + rounded(b * c) < 0) & (gap != 0)
        for _ in when(is_uneven.any()):
            along = sqrt(gap * gap + total * total) + abs(total)
            _turn(t, z, k, (k, k + 2), *_direction(along, where(total < 0, gap, -gap), is_uneven))
            for i in k, k + 1:
                t[i, i] = where(is_uneven, (a + d) * 0.5, t[i, i])


def standardize(t: LaneArray, z: LaneArray) -> None:
    """As LAPACK's lanv2: a block is split, unless it is real and has complex eigenvalues.

    Then its diagonal entries become equal, and the other two have opposite signs.
    """
    if not t.is_complex:
        _equalize_diagonals(t, z)
    values, tops = (t.workspace.empty((t.rows,), is_complex=True) for _ in range(2))
    eigenvalues(t, values, tops)

    def in_kind(x: Complex) -> Number:
        return x if t.is_complex else x.real

    for k in span(t.rows - 1):
        splits = t[k + 1, k].abs1() > 0
        if not t.is_complex:
            splits &= values[k].imag == 0
        for _ in when(splits.any()):
            _turn(t, z, k, (k, k + 2), *_direction(in_kind(tops[k]), t[k + 1, k], splits))
            t[k + 1, k] = where(splits, 0, t[k + 1, k])
            for i in k, k + 1:
                t[i, i] = where(splits, in_kind(values[i]), t[i, i])


def _is_inside_block(t: LaneArray, k: Size) -> Mask:
    """Whether row k is the second of a block."""
    found = Cell(Mask.none())
    for _ in () if t.is_complex else when(k > 0):
        for _ in when(k < t.rows):
            found.value = t[k, k - 1].abs1() > 0
    return found.value


def _lower_subspace(w: LaneArray, upper: int, size: int) -> list[list[Number]]:
    """Columns that span the invariant subspace of the lower of two blocks.

    They are the last ones of the upper block's characteristic polynomial, taken at the whole.
    """

    def shifted(i: int, j: int, by: int) -> Number:
        return w[i, j] - w[by, by] if i == j else w[i, j]

    def entry(i: int, j: int) -> Number:
        if upper == 1:
            return shifted(i, j, 0)
        start = -(w[0, 1] * w[1, 0]) if i == j else real(0)
        return sum((shifted(i, k, 0) * shifted(k, j, 1) for k in range(size)), start)

    return [[entry(i, j) for i in range(size)] for j in range(upper, size)]


def _swap(t: LaneArray, z: LaneArray, k: Size, upper: int, lower: int, swaps: Mask) -> Mask:
    """Exchange two blocks of these orders, and return the lanes in which that was not accurate."""
    size = upper + lower
    window = t[k:, k:].restrided(0, (size, size), t.strides)
    largest, first, second = largest_part(window), window[0, 0], window[1, 1]
    basis = _lower_subspace(window, upper, size)
    # The rotations of its QR factorization bring that subspace to the front.
    for j, column in enumerate(basis):
        for i in reversed(range(j, size - 1)):
            cosine, sine = _direction(column[i], column[i + 1], swaps)
            _turn(t, z, k + i, (k, k + size), cosine, sine)
            for other in basis[j:]:
                x, y = other[i : i + 2]
                other[i : i + 2] = x * cosine.conj() + y * sine.conj(), y * cosine - x * sine
    below = window[lower:, :lower]
    is_accurate = largest_part(below) <= largest * (_MOST_LEFT_BELOW * lanes().eps)
    for index in below.indices():
        below[index] = where(swaps, 0, below[index])
    if size == 2:
        window[0, 0], window[1, 1] = where(swaps, second, first), where(swaps, first, second)
    return swaps & ~is_accurate


def reorder(t: LaneArray, z: LaneArray, chosen: LaneArray) -> Mask:
    """Bubble the blocks whose ``chosen`` is 1 to the top, and return the lanes that failed."""
    orders = (1,) if t.is_complex else (1, 2)
    has_changed, has_failed = Cell(~Mask.none()), Cell(Mask.none())
    for _ in repeat(lambda: has_changed.value.any()):
        has_changed.value = Mask.none()
        for k in backwards(t.rows - 1):
            for upper, lower in itertools.product(orders, repeat=2):
                for _ in when(k + (upper + lower) <= t.rows):
                    swaps = (chosen[k] == 0) & (chosen[k + upper] == 1)
                    for start, order in (k, upper), (k + upper, lower):
                        swaps &= ~_is_inside_block(t, start)
                        is_pair = _is_inside_block(t, start + 1)
                        swaps &= is_pair if order == 2 else ~is_pair
                    for _ in when(swaps.any()):
                        has_failed.value |= _swap(t, z, k, upper, lower, swaps)
                        has_changed.value |= swaps
                        for i in range(upper + lower):
                            chosen[k + i] = where(swaps, int(i < lower), chosen[k + i])
    if not t.is_complex:
        standardize(t, z)
    return has_failed.value
