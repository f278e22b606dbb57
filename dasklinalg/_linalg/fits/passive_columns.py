"""Least squares on the passive columns of a matrix, as an active-set method changes those.

``fit`` gives the solution, with zeros for the other columns, and its residuals. If it
``is_refining``, only the residuals count. They are those of ``x``, projected once more.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from dasklinalg._frontend.python.calls.functions import like_a_users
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
_BLOCK = 8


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


class UpdatedQR:
    """Starts from no column. Between two fits one may leave, and the ``entering`` one joins.

    Columns join by Gram-Schmidt with reorthogonalization, and leave by Givens rotations. They fill
    the first *slots* of the factors, and no loop goes beyond those.

    An array that is written to under an ``if`` would be copied. So an item that has no use for a
    step gives that step's loop no iterations instead.
    """

    def __init__(self, a: Any, b: Any, norms: Any) -> None:
        m, n = a.shape
        self._a, self._norms = a, norms
        # With as many columns as rows, one more may be tried, and is then found to be dependent.
        self._most = min(m + 1, n)
        room = (self._most // _BLOCK + 1) * _BLOCK
        self._count = np.zeros_like(b, np.int64, shape=())[()]
        #: For each slot: the number of its column, its column of ``Q``, its entry of ``Q.T @ b``
        #: and its row of ``R``. That is in the order of ``a``, so nothing moves when one leaves.
        self._columns = np.zeros_like(b, np.int64, shape=room)
        self._directions = np.zeros_like(b, shape=(room, m))
        self._reached = np.zeros_like(b, shape=room)
        self._upper = np.zeros_like(b, shape=(room, n))
        self._residuals = b.copy()

    # These two have bounds that spare the checks on indices.
    def _used(self) -> Any:
        return np.clip(self._count, 0, self._most)

    def _column(self, number: Any) -> Any:
        return np.clip(number, 0, len(self._norms) - 1)

    @like_a_users
    def fit(self, is_passive: Any, entering: Any, x: Any, is_refining: Any) -> tuple[Any, Any]:
        is_entering = entering != NONE
        is_leaving = self._count + is_entering > is_passive.sum()
        slot = self._count
        if is_leaving:
            slot = is_passive[self._column(self._columns)].argmin()
        self._remove(slot, is_leaving)

        column = self._column(entering)
        vector = np.where(is_refining, self._residuals, self._a[:, column])
        vector, coefficients = self._projected(vector, self._used() * (is_entering | is_refining))
        self._append(column, vector, coefficients, is_entering)
        self._residuals[:] = np.where(is_refining, vector, self._residuals)
        return self._solution(), self._residuals

    @like_a_users
    def _remove(self, slot: Any, is_leaving: Any) -> None:
        self._count = self._count - is_leaving
        columns, used = self._columns, self._used()
        columns[:-1] = np.where(np.arange(len(columns) - 1) < slot, columns[:-1], columns[1:])
        # Each later column now has one entry below the diagonal.
        for j in range(used * is_leaving):
            for _ in range(1 * (j >= slot)):
                top, below = self._upper[j : j + 2, self._column(columns[j])]
                rotation = np.array([[top, below], [-below, top]]) / np.sqrt(top**2 + below**2)
                for rows in self._upper, self._directions, self._reached:
                    rows[j : j + 2] = rotation @ rows[j : j + 2]
        if is_leaving:
            self._residuals += self._reached[used] * self._directions[used]

    @like_a_users
    def _projected(self, vector: Any, count: Any) -> tuple[Any, Any]:
        """What so many directions leave of the vector, and how far it goes along each."""
        coefficients = np.zeros_like(self._reached)
        # The second time takes out the errors of the first, which are large beside a small rest.
        for _ in range(2):
            for j in range(0, count, _BLOCK):
                block = self._directions[j : j + _BLOCK]
                along = np.where(j + np.arange(_BLOCK) < count, block @ vector, 0)
                vector = vector - along @ block
                coefficients[j : j + _BLOCK] += along
        return vector, coefficients

    def _append(self, column: Any, rest: Any, coefficients: Any, is_entering: Any) -> None:
        """A dependent column gets a direction of zeros, and so the coefficient zero."""
        slot, length = self._used(), length_of(rest)
        length = np.where(is_entering & (length > DEPENDENT * self._norms[column]), length, 0)
        direction = rest * inverse_or_zero(length)
        coefficients[slot] = length
        self._columns[slot], self._directions[slot] = column, direction
        self._upper[:, column] = np.where(is_entering, coefficients, self._upper[:, column])
        self._reached[slot] = along = direction @ self._residuals
        self._residuals -= along * direction
        self._count = slot + is_entering

    @like_a_users
    def _solution(self) -> Any:
        """By back substitution. Lanes share an index only if it starts at the same slot in all."""
        z, used = np.zeros_like(self._norms), self._used()
        for first in range(len(self._reached) - _BLOCK, -1, -_BLOCK):
            for i in range(_BLOCK * (first < used)):
                j = first + (_BLOCK - 1 - i)
                row, column = self._upper[j], self._column(self._columns[j])
                entry = (self._reached[j] - row @ z) * inverse_or_zero(self._upper[j, column])
                z[column] = np.where(j < used, entry, z[column])
        return z
