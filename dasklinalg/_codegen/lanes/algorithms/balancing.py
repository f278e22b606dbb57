"""Balancing for the general eigenproblem, as in LAPACK's gebal: a permutation, then a scaling."""

from __future__ import annotations

from dasklinalg._codegen.lanes.algorithms.norms import fold
from dasklinalg._codegen.lanes.algorithms.pivoting import permute, row_of_largest, swap_rows
from dasklinalg._codegen.lanes.arrays import LaneArray
from dasklinalg._codegen.lanes.numbers import (
    Mask,
    Real,
    elementwise,
    exponent_of,
    power_of_two,
    real,
    where,
)
from dasklinalg._codegen.llvm.builder import Cell, Size, at_run_time, repeat, span, when

#: Any scaling is a similarity, so stopping early costs at most some accuracy.
_MOST_PASSES = 40


class Balancing:
    """Overwrites ``a`` by ``inv(D) @ P.T @ a @ P @ D``. Needs it from `scale_for_squaring`."""

    def __init__(self, a: LaneArray, scales: bool = True) -> None:
        """Without ``scales``, D is the identity, so that the similarity is unitary."""
        n, self._is_scaled = a.rows, scales
        self._swaps, self._scales = a.new_real(n), a.new_real(n)
        #: 1 for a row whose eigenvalue is still to be found, and 0 for one that is isolated.
        self._coupled = a.new_real(n)
        self._scales[:] = self._coupled[:] = 1
        self._is_triangular = Cell(Mask.none())
        isolating = (self._is_lone(a[i], i) | self._is_lone(a[:, i], i) for i in span(n))
        self._any_isolated = fold(Mask.__or__, Mask.none(), isolating).any()
        for _ in when(self._any_isolated):
            self._isolate(a)
        if scales:
            self._scale(a)

    def _is_lone(self, line: LaneArray, diagonal: Size) -> Mask:
        """Whether a row or column has nothing off the diagonal, among the coupled ones."""
        total = Cell(real(0))
        for others in span(diagonal), span(diagonal + 1, line.size):
            for j in others:
                total.value += line[j].abs1() * self._coupled[j]
        return total.value == 0

    def _isolate(self, a: LaneArray) -> None:
        """Move lone columns to the front and lone rows to the back, as long as there are any."""
        n, coupled = a.rows, self._coupled
        # Rows are then sorted by descending key. The coupled ones keep their order in the middle.
        keys, front, back = a.new_real(n, 1), Cell(real(4 * n)), Cell(real(0))
        for i in span(n):
            keys[i, 0] = 2 * n - i
        has_changed = Cell(~Mask.none())
        for _ in repeat(lambda: has_changed.value.any()):
            has_changed.value = Mask.none()
            for i in span(n):
                goes_first = (coupled[i] == 1) & self._is_lone(a[:, i], i)
                goes_last = (coupled[i] == 1) & self._is_lone(a[i], i) & ~goes_first
                keys[i, 0] = where(
                    goes_first, front.value, where(goes_last, back.value, keys[i, 0])
                )
                front.value -= where(goes_first, 1, 0)
                back.value += where(goes_last, 1, 0)
                coupled[i] = where(goes_first | goes_last, 0, coupled[i])
                has_changed.value |= goes_first | goes_last
        for i in span(n):
            self._swaps[i] = row_of_largest(keys[:, 0], i)
            for matrix in keys, a, a.T:
                swap_rows(matrix, i, self._swaps[i])
            coupled[i] = where((keys[i, 0] > n) & (keys[i, 0] <= 2 * n), 1, 0)
        self._is_triangular.value = real(4 * n) - front.value + back.value == n

    def _scale(self, a: LaneArray) -> None:
        """By powers of two, until each row has about the norm of its column."""
        has_changed, passes = Cell(~Mask.none()), Cell(at_run_time(0))
        for _ in repeat(lambda: has_changed.value.any() & (passes.value < _MOST_PASSES)):
            has_changed.value = Mask.none()
            passes.value += 1
            for i in span(a.rows):
                column, row = self._squared_norm(a[:, i]), self._squared_norm(a[i])
                exponent = elementwise("floor", (exponent_of(row / column) + 2.0) * 0.25)
                up, down = power_of_two(exponent), power_of_two(-exponent)
                gains = column * up * up + row * down * down < (column + row) * 0.9
                gains &= (column > 0) & (row > 0) & (self._coupled[i] == 1)
                has_changed.value |= gains
                for _ in when(gains.any()):
                    diagonal = a[i, i]
                    a[:, i].scale(where(gains, up, 1))
                    a[i].scale(where(gains, down, 1))
                    a[i, i] = diagonal
                    self._scales[i] *= where(gains, up, 1)

    def _squared_norm(self, line: LaneArray) -> Real:
        total = Cell(real(0))
        for j in span(line.size):
            total.value += where(self._coupled[j] == 1, line[j].abs2(), 0)
        return total.value

    def restore_rows(self, vectors: LaneArray) -> None:
        """From eigenvectors of the balanced matrix to those of the given one."""
        for i in span(vectors.rows) if self._is_scaled else ():
            vectors[i].scale(self._scales[i])
        for _ in when(self._any_isolated):
            permute(vectors, self._swaps, undo=True)

    def restore_order(self, *by_eigenvalue: LaneArray) -> None:
        """Give the rows of these the order of the diagonal, where that holds every eigenvalue."""
        for _ in when(self._is_triangular.value.any()):
            swaps = self._swaps.copy()
            for i in span(swaps.size):
                swaps[i] = where(self._is_triangular.value, swaps[i], i)
            for matrix in by_eigenvalue:
                permute(matrix, swaps, undo=True)
