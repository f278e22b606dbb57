"""Householder reflectors with LAPACK's signs, and the reductions that are built from them.

Matrices must come from `scale_for_squaring`.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from dasklinalg._codegen.lanes.algorithms.grading import Interchanges
from dasklinalg._codegen.lanes.algorithms.norms import sum_of_squares, summing
from dasklinalg._codegen.lanes.algorithms.pivoting import row_of_largest, swap_rows
from dasklinalg._codegen.lanes.algorithms.products import mirror_lower, set_identity
from dasklinalg._codegen.lanes.arrays import LaneArray, strips, tiles
from dasklinalg._codegen.lanes.numbers import Mask, Number, elementwise, lanes, real, sqrt, where
from dasklinalg._codegen.llvm.builder import (
    Cell,
    Flag,
    Size,
    backwards,
    larger,
    smaller,
    span,
    when,
)


@dataclass(frozen=True)
class Reflectors:
    """The unitary ``Q = H[0] @ H[1] @ ...``, with ``H[j] = I - tau[j] * v @ v.H``.

    The j-th ``v`` is 1 in row ``j + offset``, and below that is column j of ``vectors``.
    """

    vectors: LaneArray
    tau: LaneArray
    offset: int = 0

    @property
    def count(self) -> Size:
        return self.tau.size - self.offset

    def _needed(self, j: Size) -> Flag | bool:
        """A real reflector of length one is the identity."""
        return self.vectors.is_complex or j + self.offset + 1 < self.vectors.rows

    def annihilate(self, j: Size) -> None:
        """Make ``H[j]`` from column j, which leaves a real entry on top of its ``v``."""
        x = self.vectors[j + self.offset :, j]
        self.tau[j] = 0
        for _ in when(self._needed(j)):
            head, tail = x[0], x[1:]
            unwanted = sum_of_squares(tail)
            if x.is_complex:
                unwanted += head.imag * head.imag
            is_needed = unwanted > lanes().safe_minimum
            beta = -elementwise("copysign", sqrt(unwanted + head.real * head.real), head.real)
            gap = head - beta
            self.tau[j] = where(is_needed, -gap / beta, 0)
            tail.scale(where(is_needed, 1.0 / gap, 0))
            x[0] = where(is_needed, beta, head.real)

    def reflect(self, j: Size, b: LaneArray, adjoint: bool = False) -> None:
        """``b = H[j] @ b``, or its adjoint."""
        top = j + self.offset
        for _ in when(self._needed(j)):
            tau = self.tau[j].conj() if adjoint else self.tau[j]
            _reflect(self.vectors[top + 1 :, j], tau, b[top], b[top + 1 :])

    def apply(self, b: LaneArray) -> None:
        for start, stop in strips(b):
            for j in backwards(self.count):
                self.reflect(j, b[:, start:stop])

    def apply_adjoint(self, b: LaneArray) -> None:
        """For the Q of a tall matrix. One pass applies a reflector, and sums for the next."""
        v, last = self.vectors, self.count - 1
        for columns in tiles(b.columns, max(1, 4 // lanes().registers)):
            projections = [Cell(b[0, k]) for k in columns]
            for i in summing(v.rows - 1, projections):
                for k, projection in zip(columns, projections, strict=True):
                    projection.value += v[i + 1, 0].conj() * b[i + 1, k]

            def weighted(
                j: Size, columns: Sequence[Size], sums: list[Cell[Number]]
            ) -> list[Number]:
                weights = [self.tau[j].conj() * total.value for total in sums]
                for k, weight in zip(columns, weights, strict=True):
                    b[j, k] -= weight
                return weights

            for j in span(last):
                weights = weighted(j, columns, projections)
                for k, weight, projection in zip(columns, weights, projections, strict=True):
                    b[j + 1, k] = projection.value = b[j + 1, k] - v[j + 1, j] * weight
                below, rest = v[j + 2 :], b[j + 2 :]
                for i in summing(rest.rows, projections):
                    own, following = below[i, j], below[i, j + 1].conj()
                    for k, weight, projection in zip(columns, weights, projections, strict=True):
                        rest[i, k] = entry = rest[i, k] - own * weight
                        projection.value += following * entry
            weights = weighted(last, columns, projections)
            for i in span(last + 1, v.rows):
                for k, weight in zip(columns, weights, strict=True):
                    b[i, k] -= v[i, last] * weight

    def form(self, q: LaneArray) -> LaneArray:
        """Fill ``q`` with the leading columns of Q."""
        set_identity(q)
        for start, stop in strips(q):
            for j in backwards(smaller(self.count, stop - self.offset)):
                # The columns before these still have nothing in the rows that H[j] touches.
                self.reflect(j, q[:, larger(start, j + self.offset) : stop])
        return q


@dataclass(frozen=True)
class Reduction:
    """The unitary matrix of a reduction: its interchanges, and then its reflectors."""

    interchanges: Interchanges
    reflectors: Reflectors

    @classmethod
    def of(cls, a: LaneArray, steps: Size, is_graded: Mask, offset: int = 0) -> Reduction:
        return cls(Interchanges(is_graded, a.new_real(steps)), Reflectors(a, a.new(steps), offset))

    def apply(self, b: LaneArray) -> None:
        self.reflectors.apply(b)
        self.interchanges.undo(b)


def _reflect(v: LaneArray, tau: Number, first_row: LaneArray, other_rows: LaneArray) -> None:
    for columns in tiles(first_row.size):
        projections = [Cell(first_row[j]) for j in columns]
        for i in summing(v.size, projections):
            entry = v[i].conj()
            for j, projection in zip(columns, projections, strict=True):
                projection.value += entry * other_rows[i, j]
        weights = [tau * projection.value for projection in projections]
        for j, weight in zip(columns, weights, strict=True):
            first_row[j] -= weight
        for i in span(v.size):
            entry = v[i]
            for j, weight in zip(columns, weights, strict=True):
                other_rows[i, j] -= entry * weight


def triangularize(a: LaneArray, steps: Size) -> Reflectors:
    """``a = Q @ R``, with R left in the upper triangle."""
    q = Reflectors(a, a.new(steps))
    for start, stop in strips(a):
        for j in span(smaller(steps, stop)):
            for _ in when(j >= start):
                q.annihilate(j)
            q.reflect(j, a[:, larger(start, j + 1) : stop], adjoint=True)
    return q


def triangularize_with_pivoting(a: LaneArray, steps: Size) -> tuple[Reflectors, LaneArray]:
    """``a[:, order] = Q @ R`` by Businger and Golub's rule: the longest column left goes next.

    The lengths are summed anew in each step. Updates would cancel in some lane or other.
    """
    q, squares, order = Reflectors(a, a.new(steps)), a.new_real(a.columns), a.new_real(a.columns, 1)
    for k in span(a.columns):
        order[k, 0] = k
    for j in span(steps):
        for k in span(j, a.columns):
            squares[k] = sum_of_squares(a[j:, k])
        longest = row_of_largest(squares, j)
        swap_rows(a.T, j, longest)
        swap_rows(order, j, longest)
        q.annihilate(j)
        q.reflect(j, a[:, j + 1 :], adjoint=True)
    return q, order[:, 0]


def bidiagonalize(a: LaneArray, is_graded: Mask) -> tuple[Reduction, Reduction]:
    """``a = Q @ B @ P.T`` for a tall ``a``, with the real upper bidiagonal B left in place."""
    n = a.columns
    q, p = Reduction.of(a, n, is_graded), Reduction.of(a.T, n, is_graded, offset=1)
    for j in span(n):
        q.interchanges.lead_with_largest(a, j, j)
        q.reflectors.annihilate(j)
        for _ in when(j + 1 < n):
            q.reflectors.reflect(j, a[:, j + 1 :], adjoint=True)
            p.interchanges.lead_with_largest(a.T, j + 1, j)
            p.reflectors.annihilate(j)
            p.reflectors.reflect(j, a[j + 1 :].T, adjoint=True)
    return q, p


def tridiagonalize(a: LaneArray, is_graded: Mask) -> Reduction:
    """``a = Q @ T @ Q.H`` for a Hermitian ``a``. T is real, and left on and below the diagonal."""
    q = Reduction.of(a, a.rows, is_graded, offset=1)
    v, w = a.new(a.rows), a.new(a.rows)
    q.interchanges.lead_symmetrically(a, 0)
    for j in span(q.reflectors.count):
        rest = a[j + 1 :, j + 1 :]
        for _ in when(is_graded.any()):
            mirror_lower(rest)
        q.interchanges.lead_symmetrically(a, j + 1)
        q.reflectors.annihilate(j)
        for _ in when(j + 2 < a.rows):
            v[j + 1], v[j + 2 :] = 1, a[j + 2 :, j]
            _reflect_both_sides(rest, q.reflectors.tau[j], v[j + 1 :], w[j + 1 :])
    return q


def _reflect_both_sides(a: LaneArray, tau: Number, v: LaneArray, w: LaneArray) -> None:
    """``a = H.H @ a @ H`` in the lower triangle, as an update of rank two. ``w`` is scratch."""
    for rows in tiles(a.rows):
        own = [v[i] for i in rows]
        sums = [Cell(entry * a[i, i].real) for i, entry in zip(rows, own, strict=True)]
        for j in span(rows[0]):
            from_v, running = v[j], w[j]
            for i, entry, total in zip(rows, own, sums, strict=True):
                total.value += a[i, j] * from_v
                running += a[i, j].conj() * entry
            w[j] = running
        for left, lower in itertools.combinations(range(len(rows)), 2):
            sums[lower].value += a[rows[lower], rows[left]] * own[left]
            sums[left].value += a[rows[lower], rows[left]].conj() * own[lower]
        for i, total in zip(rows, sums, strict=True):
            w[i] = total.value
    form = Cell(real(0))
    for i in summing(v.size, [form]):
        form.value += (v[i].conj() * w[i]).real
    along_v = form.value * tau.abs2() * -0.5
    for i in span(v.size):
        w[i] = tau * w[i] + v[i] * along_v

    def update(i: Size, j: Size, of_row: Sequence[Number], of_column: Sequence[Number]) -> None:
        a[i, j] = a[i, j] - of_row[0] * of_column[1].conj() - of_row[1] * of_column[0].conj()

    for rows in tiles(a.rows):
        pairs = [(v[i], w[i]) for i in rows]
        for j in span(rows[0]):
            of_column = v[j], w[j]
            for i, pair in zip(rows, pairs, strict=True):
                update(i, j, pair, of_column)
        for left, lower in itertools.combinations_with_replacement(range(len(rows)), 2):
            update(rows[lower], rows[left], pairs[lower], pairs[left])
