"""Least squares for an inner loop: modified Gram-Schmidt, with no screening and no scaling.

It is as stable as Householder's method, since the right side goes through it as one more column.
A matrix is given by its columns, as the rows of an array. A column that depends on earlier ones
gets a row of zeros in the triangle, and the coefficient zero.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dasklinalg._dtypes import DOUBLE_EPS
from dasklinalg._python.functions import like_a_users

#: What is left of a dependent column is less than this share of it.
DEPENDENT = 64 * DOUBLE_EPS
#: Up to so many columns, the turns are written out, and each works only on what is left to do.
MOST_WRITTEN_OUT = 14


class Triangle(NamedTuple):
    """``a = Q @ upper``, and ``reached = Q.T @ b``."""

    upper: Any
    reached: Any


def inverse_or_zero(x: Any) -> Any:
    return np.where(x == 0, 0, 1 / x)


def _inverse_square(square: Any, removed: Any, dependent: float) -> Any:
    """Of the length of what is left of a column. NaN stays."""
    return np.where(square <= dependent**2 * removed, 0, 1 / square)


def triangularized(
    columns: Any, b: Any, dependent: float = DEPENDENT, first_rows: int | None = None
) -> Triangle:
    """If column j is zero from the row ``first_rows + j`` on, rows are taken in as they count."""
    n, m = columns.shape
    if n > MOST_WRITTEN_OUT:
        return _in_a_loop(columns, b, dependent)
    rows, reached, removed = [], [], np.zeros_like(columns[:, 0])
    work, side = columns[:, :first_rows], b[:first_rows]
    for j in range(n):
        if (used := len(side)) < m and j:
            work = np.concatenate([work, columns[j:, used, None]], axis=1)
            side = np.concatenate([side, b[used, None]])
        q, products = work[0], (work * work[0]).sum(axis=1)
        inverse, along = _inverse_square(products[0], removed[0], dependent), (side * q).sum()
        rows.append(np.concatenate([np.zeros_like(q, shape=j), products * np.sqrt(inverse)]))
        reached.append(along * np.sqrt(inverse))
        work, side = work[1:] - (products[1:] * inverse)[:, None] * q, side - along * inverse * q
        removed = removed[1:] + products[1:] * inverse * products[1:]
    return Triangle(np.stack(rows), np.stack(reached))


def retriangularized(upper: Any, b: Any) -> Triangle:
    """For a triangle of which columns have been set to zero."""
    return triangularized(upper.T, b, first_rows=1)


@like_a_users
def _in_a_loop(columns: Any, b: Any, dependent: float) -> Triangle:
    n = len(columns)
    work, rows = np.concatenate([columns, b[None]]), np.zeros((n, n + 1))
    for j in range(n):
        q = work[j].copy()
        inverse = _inverse_square((q * q).sum(), np.square(rows[:, j]).sum(), dependent)
        if inverse != 0:
            for k in range(j, n + 1):
                product = (work[k] * q).sum()
                rows[j, k] = product * np.sqrt(inverse)
                work[k] -= product * inverse * q
    return Triangle(rows[:, :n], rows[:, n])


def solved(upper: Any, b: Any) -> Any:
    """By back substitution. ``b`` is a vector or a matrix."""
    inverses = inverse_or_zero(upper.diagonal())
    if len(upper) > MOST_WRITTEN_OUT:
        return _solved_in_a_loop(upper, inverses, b)
    x = []
    for j in reversed(range(len(upper))):
        x.append(b[j] * inverses[j])
        b = b[:j] - np.multiply.outer(upper[:j, j], x[-1])
    return np.stack(x[::-1])


@like_a_users
def _solved_in_a_loop(upper: Any, inverses: Any, b: Any) -> Any:
    x = np.zeros_like(b)
    for j in range(len(upper) - 1, -1, -1):
        x[j] = (b[j] - upper[j] @ x) * inverses[j]
    return x


def solved_transposed(upper: Any, b: Any) -> Any:
    return solved(upper.T[::-1, ::-1], b[::-1])[::-1]


def length_of(x: Any, axis: int | None = None) -> Any:
    return np.sqrt(np.square(x).sum(axis))


def unit_of(x: Any, axis: int | None = None) -> Any:
    """A power of two near the largest magnitude, so that squares in that unit are safe."""
    largest = abs(x).max(axis)
    return 2.0 ** np.floor(np.log2(np.where(largest > 0, np.maximum(largest, 1e-300), 1)))
