"""The implicit QR iteration on symmetric tridiagonal and on bidiagonal matrices.

See Golub and Van Loan, Matrix Computations, 8.3 and 8.6. Every lane works on its own last
unreduced block with its own shift. Outside that block, and once it has converged, its bulge is
zero and its rotations are exactly the identity, so waiting for its neighbours changes nothing.

``d`` is the diagonal. ``e`` is the off-diagonal, with a zero added to make it as long. Both come
scaled by `scale_for_squaring`.

An entry of ``e`` is negligible if it is so beside its neighbours in ``d``. That can still cost a
tiny value its digits, so graded lanes go by LAPACK's stricter criteria.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from dasklinalg._codegen.lanes.algorithms.rotations import Rotation, Rotations, most_sweeps
from dasklinalg._codegen.lanes.arrays import LaneArray
from dasklinalg._codegen.lanes.numbers import (
    Mask,
    Real,
    lanes,
    maximum,
    minimum,
    real,
    sqrt,
    where,
)
from dasklinalg._codegen.llvm.builder import (
    Cell,
    Flag,
    Integer,
    Size,
    at_run_time,
    choose,
    repeat,
    span,
    when,
)

#: Shifts are safe on a graded block up to this condition number per row. LAPACK's bdsqr has 100.
_CONDITION_PER_ROW = 16


class _Block(NamedTuple):
    """Each lane's last unreduced block."""

    #: Its first row, or -1 if the lane has converged.
    first: Real
    #: The entries of that row.
    top: list[Real]
    #: Its last two diagonal entries and the entry between them.
    corner: list[Real]
    smallest_on_diagonal: Real
    largest_off_diagonal: Real


def rows_before(end: Integer, a: LaneArray) -> Iterator[Size]:
    if isinstance(a.rows, int):
        return (k for k in range(a.rows - 1) for _ in when(end > k))
    return span(end)


def _deflate(d: LaneArray, e: LaneArray, end: Cell[Integer], tolerance: Real) -> _Block:
    """Zero what is negligible in ``e``, and move ``end`` up to where only zeros follow."""
    first, previous_is_live = Cell(real(-1)), Cell(Mask.none())
    top, corner = [Cell(real(0)) for _ in range(2)], [Cell(real(0)) for _ in range(3)]
    smallest, largest = Cell(real(0)), Cell(real(0))
    old_end, end.value = end.value, at_run_time(0)
    for k in rows_before(old_end, d):
        above, below, between = abs(d[k]), abs(d[k + 1]), abs(e[k])
        # Twice the root keeps the rotations that start at a live entry active.
        floor = real(2 * math.sqrt(lanes().safe_minimum))
        live = between > floor + (above + below) * tolerance
        e[k] = where(live, e[k], 0)
        starts = live & ~previous_is_live.value
        previous_is_live.value = live
        first.value = where(starts, k, first.value)
        for cell, entry in zip(top, (d[k], e[k]), strict=True):
            cell.value = where(starts, entry, cell.value)
        for cell, entry in zip(corner, (d[k], e[k], d[k + 1]), strict=True):
            cell.value = where(live, entry, cell.value)
        so_far = where(starts, above, smallest.value)
        smallest.value = where(live, minimum(below, so_far), so_far)
        largest.value = maximum(abs(e[k]), where(starts, 0, largest.value))
        end.value = at_run_time(choose(live.any(), k + 1, end.value))
    top_row, last_three = ([cell.value for cell in cells] for cells in (top, corner))
    return _Block(first.value, top_row, last_three, smallest.value, largest.value)


def _iterate(
    d: LaneArray,
    e: LaneArray,
    is_graded: Mask,
    deflate_graded: Callable[[Iterator[Size]], None],
    sweep: Callable[[_Block, Iterator[Size]], None],
    *rotations: Rotations,
) -> Mask:
    """Sweep until every lane is diagonal, and return those that never were."""
    end, sweeps = Cell(at_run_time(d.size - 1)), Cell(at_run_time(0))
    unconverged = Cell(Mask.none())
    tolerance, any_graded = where(is_graded, 0, lanes().eps / 2), is_graded.any()

    def goes_on() -> Flag:
        return (end.value > 0) & (sweeps.value < most_sweeps(d.size))

    for _ in repeat(goes_on):
        for _ in when(any_graded):
            deflate_graded(rows_before(end.value, d))
        block = _deflate(d, e, end, tolerance)
        unconverged.value = block.first >= 0
        sweeps.value += 1
        for _ in when(end.value > 0):
            sweep(block, rows_before(end.value, d))
        for own in rotations:
            own.end_sweep(end.value, ~goes_on())
    return unconverged.value


def _close_bulge(e: LaneArray, k: Size, is_first: Mask, rotation: Rotation) -> None:
    for _ in when(k > 0):
        e[k - 1] = where(is_first, 0, rotation.length)


def diagonalize_tridiagonal(
    d: LaneArray, e: LaneArray, is_graded: Mask, rotations: Rotations
) -> Mask:
    def deflate_graded(rows: Iterator[Size]) -> None:
        """Against the geometric mean of the neighbours, as in steqr."""
        for k in rows:
            is_negligible = e[k].abs2() <= abs(d[k] * d[k + 1]) * (lanes().eps / 2) ** 2
            e[k] = where(is_graded & is_negligible, 0, e[k])

    def sweep(block: _Block, rows: Iterator[Size]) -> None:
        a, b, c = block.corner
        half_gap = (a - c) * 0.5
        root = sqrt(half_gap * half_gap + b * b)
        wilkinson_shift = c - b * b / (half_gap + where(half_gap < 0, -root, root))
        pivot, bulge = Cell(real(0)), Cell(real(0))
        for k in rows:
            is_first = block.first == k
            rotation = Rotation.of(
                where(is_first, d[k] - wilkinson_shift, pivot.value),
                where(is_first, e[k], bulge.value),
            )
            _close_bulge(e, k, is_first, rotation)
            cosine, sine = rotation.c, rotation.s
            t = sine * (d[k + 1] - d[k]) + cosine * (e[k] + e[k])
            d[k] += sine * t
            d[k + 1] -= sine * t
            e[k] = pivot.value = cosine * t - e[k]
            bulge.value, e[k + 1] = sine * e[k + 1], cosine * e[k + 1]
            rotations.append(rotation, k)

    return _iterate(d, e, is_graded, deflate_graded, sweep, rotations)


def _smaller_singular_value(a: Real, b: Real, c: Real) -> Real:
    """Of ``[[a, b], [0, c]]``."""
    a, c = abs(a), abs(c)
    twice_the_larger = sqrt((a + c).abs2() + b * b) + sqrt((a - c).abs2() + b * b)
    return (a + a) * (c / twice_the_larger)


def diagonalize_bidiagonal(
    d: LaneArray, e: LaneArray, is_graded: Mask, left: Rotations, right: Rotations
) -> Mask:
    is_ill_conditioned = Cell(Mask.none())

    def deflate_graded(rows: Iterator[Size]) -> None:
        """Against Demmel and Kahan's running estimate ``mu`` of the smallest singular value."""
        mu, least, largest = (Cell(abs(d[0])) for _ in range(3))
        limit = real(d.size * _CONDITION_PER_ROW)
        for k in rows:
            between, below = abs(e[k]), abs(d[k + 1])
            beside = maximum(mu.value, where(e[k + 1] == 0, below, 0))
            splits = between <= beside * lanes().eps
            e[k] = where(is_graded & splits, 0, e[k])
            mu.value = where(splits, below, below * (mu.value / (mu.value + between)))
            least.value = where(splits, below, minimum(mu.value, least.value))
            largest.value = maximum(below, where(splits, 0, maximum(between, largest.value)))
            is_ill = is_graded & (least.value * limit < largest.value)
            is_ill_conditioned.value = splits & is_ill_conditioned.value | ~splits & is_ill

    def sweep(block: _Block, rows: Iterator[Size]) -> None:
        shift = _smaller_singular_value(*block.corner)
        # As in LAPACK, a nearly singular block gets Demmel and Kahan's sweep without a shift. It
        # never subtracts, so it keeps small values accurate, and it drives out zeros in d.
        negligible = block.largest_off_diagonal * math.sqrt(lanes().eps)
        unshifted = (block.smallest_on_diagonal <= negligible) | is_ill_conditioned.value
        # The first column of B.T @ B - shift**2, divided by |a| + shift, or by a if unshifted.
        a, b = block.top
        f = where(unshifted, a, abs(a) - shift)
        g = where(unshifted, b, b * (a / (abs(a) + shift)))
        cancels = Cell(Mask.none())
        pivot, bulge = Cell(real(0)), Cell(real(0))
        for k in rows:
            is_first = block.first == k
            of_columns = Rotation.of(
                where(is_first, f, pivot.value), where(is_first, g, bulge.value)
            )
            _close_bulge(e, k, is_first, of_columns)
            diagonal, beside = of_columns(d[k], e[k])
            cancels.value = (cancels.value | is_first & unshifted) & of_columns.is_active
            beside = where(cancels.value, 0, beside)

            of_rows = Rotation.of(diagonal, of_columns.s * d[k + 1])
            d[k] = of_rows.length
            e[k], d[k + 1] = of_rows(beside, of_columns.c * d[k + 1])
            pivot.value = e[k]
            bulge.value, e[k + 1] = of_rows.s * e[k + 1], of_rows.c * e[k + 1]

            right.append(of_columns, k)
            left.append(of_rows, k)

    return _iterate(d, e, is_graded, deflate_graded, sweep, left, right)
