"""Graded matrices, whose rows or columns differ widely in size, as when their units differ.

Such a matrix determines its small singular values or eigenvalues to far more digits than its norm
suggests. To keep them, its reduction pivots and its iteration deflates by relative criteria. Both
cost time, so they are spent only on the lanes that need them.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from dasklinalg._codegen.lanes.algorithms.norms import fold
from dasklinalg._codegen.lanes.algorithms.pivoting import permute, row_of_largest, swap_rows
from dasklinalg._codegen.lanes.arrays import LaneArray
from dasklinalg._codegen.lanes.numbers import Mask, Real, lanes, maximum, minimum, real, where
from dasklinalg._codegen.llvm.builder import Size, span, when

#: A matrix counts as graded where it could lose more than this factor in relative accuracy.
#: Hardly any random matrix does, even among those of 2 x 2.
_TOLERATED_RANGE = 64


class Grading(NamedTuple):
    is_graded: Mask
    #: Whether the squares of the smallest values would underflow.
    is_too_steep: Mask


def _size(line: LaneArray) -> Real:
    return fold(maximum, real(0), (entry.abs1() for entry in line))


def _smallest_row(a: LaneArray, largest: Real) -> Real:
    """Rows of zeros are left out: they have no digits to lose."""
    sizes = (_size(a[i]) for i in span(a.rows))
    return fold(lambda least, size: where(size > 0, minimum(size, least), least), largest, sizes)


def grading_of(a: LaneArray, largest: Real, is_hermitian: bool = False) -> Grading:
    """For a matrix from `scale_for_squaring`, and its largest part."""
    row = _smallest_row(a, largest)
    column = row if is_hermitian else _smallest_row(a.T, largest)
    # Where the smallest row and column meet, a graded matrix has an entry of about this size.
    corner = row * (column / largest)
    is_graded = corner * _TOLERATED_RANGE < largest
    if is_hermitian:
        least = fold(minimum, largest, (abs(entry.real) for entry in a.diagonal(a.rows)))
        is_graded &= least * _TOLERATED_RANGE < largest
    return Grading(is_graded, corner < math.sqrt(lanes().safe_minimum) * _TOLERATED_RANGE)


class Interchanges:
    """The row swaps of the graded lanes in a reduction. The other lanes make none."""

    def __init__(self, is_graded: Mask, swaps: LaneArray) -> None:
        self._is_graded, self._swaps = is_graded, swaps
        for _ in when(is_graded.any()):
            for k in span(swaps.size):
                swaps[k] = k

    def lead_with_largest(self, a: LaneArray, row: Size, column: Size) -> None:
        """Swap the largest entry of a column, from this row down, into this row.

        The reflector that follows is then nearly the identity on the small rows, and puts no
        rounding errors of large ones into them.
        """
        for _ in when(self._is_graded.any()):
            self._swap(row, row_of_largest(a[:, column], row), a)

    def lead_symmetrically(self, a: LaneArray, row: Size) -> None:
        """The same for the column before this row, with the swap repeated on the columns.

        Without such a column, or where it is zero, a new tridiagonal block begins. That starts
        from the largest diagonal entry, as the QR iteration wants small entries at the bottom.
        """
        for _ in when(self._is_graded.any()):
            self._swaps[row] = row_of_largest(a.diagonal(a.rows), row)
            for _ in when(row > 0):
                column = a[:, row - 1]
                is_coupled = _size(column[row:]) > 0
                self._swaps[row] = where(is_coupled, row_of_largest(column, row), self._swaps[row])
            self._swap(row, self._swaps[row], a, a.T)

    def _swap(self, row: Size, other: Real, *matrices: LaneArray) -> None:
        self._swaps[row] = other = where(self._is_graded, other, row)
        for matrix in matrices:
            swap_rows(matrix, row, other)

    def undo(self, b: LaneArray) -> None:
        for _ in when(self._is_graded.any()):
            permute(b, self._swaps, undo=True)
