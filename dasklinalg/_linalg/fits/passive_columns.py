"""Least squares on the passive columns of a matrix, as an active-set method changes those.

``fit`` gives the solution, with zeros for the other columns, and its residuals. If it
``is_refining``, only the residuals count. They are those of ``x``, projected once more.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from dasklinalg._frontend.python.calls.functions import like_a_users
from dasklinalg._frontend.tracers.constants import lifted
from dasklinalg._frontend.tracers.loops import Loop
from dasklinalg._linalg.fits.triangles import (
    DEPENDENT,
    MANY,
    inverse_or_zero,
    length_of,
    retriangularized,
    solved,
)

#: In place of the number of a column.
NONE = -1
#: So many slots are worked on together, which spares loads and stores.
BLOCK = 8


class FreshQR:
    """Factorizes anew, which is the fastest way while all loops can be written out.

    The matrix is upper triangular or trapezoidal, and any columns may change.
    """

    def __init__(self, upper: Any, b: Any) -> None:
        self._upper, self._b = upper, b

    @like_a_users
    def fit(self, is_passive: Any, entering: Any, x: Any, is_refining: Any) -> tuple[Any, Any]:
        side = self._b - self._upper @ x if is_refining else self._b
        z = solved(*retriangularized(np.where(is_passive, self._upper, 0), side, MANY), MANY)
        return z, side - self._upper @ z


def iterations(count: Any, most: int, *written: Any) -> Iterator[Any]:
    """``range(count)`` as one loop of the graph, whose body changes nothing but these arrays.

    Python's own loops are traced several times over to find that out, and nested ones multiply.
    """
    count = lifted(count, np.int64)
    loop = Loop(count > 0, most)
    for x in written:
        x.replace_entries(loop.carry(x).number)
    yield loop.iteration.as_python()
    results = loop.close(loop.going & (loop.iteration + 1 < count), written)
    for x, result in zip(written, results, strict=True):
        x.replace_entries(result.number)


class UpdatedTriangle:
    """``R`` and ``Q.T @ b`` for columns that join and leave one at a time, starting from none.

    They fill the first *slots*, and no loop goes beyond those. An array that is written to in a
    branch would be copied, so an item that has no use for a step gives its loop no iterations.
    """

    def __init__(self, norms: Any, most: int) -> None:
        self.norms, self._most, self._blocks = norms, most, most // BLOCK + 1
        self._count = np.zeros_like(norms, np.int64, shape=1)
        #: For each slot: the number of its column, its entry of ``Q.T @ b``, and its row of ``R``.
        #: A row has the columns in the order of the matrix, so nothing moves when one leaves.
        self._columns = np.zeros_like(norms, np.int64, shape=self._blocks * BLOCK)
        self._reached = np.zeros_like(self._columns, float)
        self._upper = np.zeros_like(norms, shape=(len(self._columns), len(norms)))

    # These two have bounds that spare the checks on indices.
    def _used(self) -> Any:
        return np.clip(self._count[0], 0, self._most)

    def _column(self, number: Any) -> Any:
        return np.clip(number, 0, len(self.norms) - 1)

    def _used_blocks(self, is_wanted: Any, *written: Any) -> Iterator[tuple[slice, Any]]:
        """The slots of each, and which of them are used."""
        count = (self._used() + (BLOCK - 1)) // BLOCK * is_wanted
        for number in iterations(count, self._blocks, *written):
            first = number * BLOCK
            yield slice(first, first + BLOCK), first + np.arange(BLOCK) < self._used()

    def _remove(self, is_leaving: Any, is_passive: Any, *other_rows: Any) -> None:
        """The column that is no longer passive. Its direction is left in the first free slot."""
        columns, has_gone = self._columns, np.zeros_like(self._count, bool)
        self._count -= is_leaving
        rotated = self._upper, self._reached, *other_rows
        for j in iterations(self._used() * is_leaving, self._most, has_gone, columns, *rotated):
            has_gone |= ~is_passive[self._column(columns[j])]
            # Each later column moves up, and a Givens rotation clears its entry below the diagonal.
            for _ in iterations(has_gone[0], 1, columns, *rotated):
                columns[j] = columns[j + 1]
                top, below = self._upper[j : j + 2, self._column(columns[j])]
                rotation = np.stack([np.stack([top, below]), np.stack([-below, top])])
                rotation /= np.sqrt(top * top + below * below)
                for rows in rotated:
                    rows[j : j + 2] = rotation @ rows[j : j + 2]

    def solution(self) -> Any:
        """By back substitution. Lanes share an index only if it starts at the same slot in all."""
        z = np.zeros_like(self.norms)
        for done in iterations(self._blocks, self._blocks, z):
            first = (self._blocks - 1 - done) * BLOCK
            for i in iterations(BLOCK * (first < self._used()), BLOCK, z):
                j = first + (BLOCK - 1 - i)
                row, column = self._upper[j], self._column(self._columns[j])
                entry = (self._reached[j] - row @ z) * inverse_or_zero(self._upper[j, column])
                z[column] = np.where(j < self._used(), entry, z[column])
        return z


class UpdatedQR(UpdatedTriangle):
    """Between two fits one column may leave, and the ``entering`` one joins, by Gram-Schmidt."""

    def __init__(self, a: Any, b: Any, norms: Any) -> None:
        # With as many columns as rows, one more may be tried, and is then found to be dependent.
        super().__init__(norms, min(len(b) + 1, len(norms)))
        self._a, self._residuals = a, b.copy()
        #: For each slot, its column of ``Q``.
        self._directions = np.zeros_like(b, shape=(len(self._reached), len(b)))

    def fit(self, is_passive: Any, entering: Any, x: Any, is_refining: Any) -> tuple[Any, Any]:
        is_entering, column = entering != NONE, self._column(entering)
        is_leaving = self._used() + is_entering > is_passive.sum()
        self._remove(is_leaving, is_passive, self._directions)
        for _ in iterations(is_leaving, 1, self._residuals):
            self._residuals += self._reached[self._used()] * self._directions[self._used()]
        vector = np.where(is_refining, self._residuals, self._a[:, column])
        # The second time takes out the errors of the first, which are large beside a small rest.
        for is_second in iterations(2, 2, vector, self._upper):
            for slots, is_used in self._used_blocks(is_entering | is_refining, vector, self._upper):
                along = np.where(is_used, self._directions[slots] @ vector, 0)
                vector -= along @ self._directions[slots]
                old = self._upper[slots, column]
                self._upper[slots, column] = np.where(is_entering, is_second * old + along, old)
        self._append(column, vector, is_entering)
        self._residuals[:] = np.where(is_refining, vector, self._residuals)
        return self.solution(), self._residuals

    def _append(self, column: Any, rest: Any, is_entering: Any) -> None:
        """A dependent column gets a direction of zeros, and so the coefficient zero."""
        slot, length = self._used(), length_of(rest)
        length = np.where(is_entering & (length > DEPENDENT * self.norms[column]), length, 0)
        self._columns[slot], self._upper[slot, column] = column, length
        self._directions[slot] = direction = rest * inverse_or_zero(length)
        self._reached[slot] = along = direction @ self._residuals
        self._residuals -= along * direction
        self._count += is_entering
