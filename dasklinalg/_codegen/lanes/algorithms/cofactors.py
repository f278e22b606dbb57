"""Determinants and inverses of real matrices from 2 x 2 to 4 x 4, by their minors.

The usual closed forms lose digits wherever a minor of 2 x 2 cancels. Here those are right to a
rounding or two, so that only the last sum can cancel, and then no worse than a last pivot does.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Sequence
from operator import add

from dasklinalg._codegen.lanes.functions.real import fused
from dasklinalg._codegen.lanes.numbers import Real, lanes, real, rounded

Matrix = Sequence[Sequence[Real]]
_Lines = tuple[int, ...]


def total(terms: Iterable[Real]) -> Real:
    return functools.reduce(add, terms)


class Minors:
    def __init__(self, a: Matrix, is_widened: bool = False) -> None:
        """Entries that were widened from single precision have exact products."""
        self._a, self._is_widened, self._all = a, is_widened, tuple(range(len(a)))
        self._minor = functools.cache(self._worked_out)

    def _worked_out(self, rows: _Lines, columns: _Lines) -> Real:
        if len(rows) < 2:
            return self._a[rows[0]][columns[0]] if rows else real(1)
        (a, b), (c, d) = ([self._a[i][j] for j in columns] for i in rows)
        product = rounded(b * c)
        if self._is_widened:
            return fused(a, d, -product)
        # Kahan's algorithm adds the rounding error of that product back.
        return fused(a, d, -product) + fused(-b, c, product)

    def determinant(self, share: float) -> tuple[Real, Real]:
        """By Laplace's expansion along the first two rows.

        It exceeds the second result if it is finite, clear of underflow, and over this share of its
        terms.
        """
        terms, floor = [], lanes().safe_minimum / share
        for i, j in itertools.combinations(self._all, 2):
            rest = self._minor(self._all[2:], _without(self._all, i, j))
            terms.append((self._minor((0, 1), (i, j)), rest if (i + j) % 2 else -rest))
        value = rounded(total(x * y for x, y in terms))
        bound = sum(((abs(x) + floor) * (abs(y) + floor) for x, y in terms), real(floor))
        return value, bound * share

    def inverse(self, determinant: Real, scales: Sequence[Real]) -> Matrix:
        """Up to 3 x 3, with each column times a scale."""
        reciprocal = 1.0 / determinant
        factors = [rounded(reciprocal * scale) for scale in scales]

        def entry(i: int, j: int) -> Real:
            minor = self._minor(_without(self._all, j), _without(self._all, i))
            # A quotient keeps the 1 of an affine map exact. Adding zero clears the sign of a zero.
            if i == j:
                return minor / determinant * scales[j] + 0.0
            return (-minor if (i + j) % 2 else minor) * factors[j] + 0.0

        return [[entry(i, j) for j in self._all] for i in self._all]


def _without(lines: _Lines, *left_out: int) -> _Lines:
    return tuple(line for line in lines if line not in left_out)
