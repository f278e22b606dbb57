"""Least squares for an inner loop: modified Gram-Schmidt, with no screening and no scaling.

It is as stable as Householder's method, since the right side goes through it as one more column.
A matrix is given by its columns, as the rows of an array. A column that depends on earlier ones
gets a row of zeros in the triangle, and the coefficient zero.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dasklinalg._common.dtypes import DOUBLE_EPS
from dasklinalg._frontend.tracers.elementwise import exponent_of, ldexp
from dasklinalg._frontend.tracers.loops import for_each
from dasklinalg._frontend.tracers.reductions import largest_part
from dasklinalg._frontend.tracers.trace import active_trace

#: What is left of a dependent column is less than this share of it.
DEPENDENT = 64 * DOUBLE_EPS
#: Up to so many columns, iterations are written out, and each works only on what is left to do.
#: That is several times faster, but a solver with much other code can afford it only for a few.
FEW, MANY = 5, 14


#: Above this, the normal equations keep six digits or more, and mostly far more.
_LEAST_DETERMINANT = 1e-9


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
    columns: Any,
    b: Any,
    dependent: float = DEPENDENT,
    first_rows: int | None = None,
    most_written_out: int = FEW,
) -> Triangle:
    """If column j is zero from the row ``first_rows + j`` on, rows are taken in as they count."""
    n, m = columns.shape
    if n > most_written_out:
        return _in_a_loop(columns, b, dependent)
    rows, reached, removed = [], [], np.zeros_like(columns[:, 0])
    work, side = columns[:, :first_rows], b[:first_rows]
    for j in range(n):
        if (used := len(side)) < m and j:
            work = np.concatenate([work, columns[j:, used, None]], axis=1)
            side = np.concatenate([side, b[used, None]])
        q, products = work[0], work @ work[0]
        inverse, along = _inverse_square(products[0], removed[0], dependent), side @ q
        rows.append(_from_column(j, products * np.sqrt(inverse)))
        reached.append(along * np.sqrt(inverse))
        work, side = work[1:] - (products[1:] * inverse)[:, None] * q, side - along * inverse * q
        removed = removed[1:] + products[1:] * inverse * products[1:]
    return Triangle(np.stack(rows), np.stack(reached))


def _in_a_loop(columns: Any, b: Any, dependent: float) -> Triangle:
    n = len(columns)

    def eliminate(j: Any, work: Any, rows: Any) -> list[Any]:
        q = work[j].copy()
        products = np.where(np.arange(n + 1) >= j, work @ q, 0)
        inverse = _inverse_square(products[j], np.square(rows[:, j]).sum(), dependent)
        rows[j] = products * np.sqrt(inverse)
        return [work - (products * inverse)[:, None] * q, rows]

    _, rows = for_each(n, eliminate, [np.concatenate([columns, b[None]]), np.zeros((n, n + 1))])
    return Triangle(rows[:, :n], rows[:, n])


def retriangularized(upper: Any, b: Any, most_written_out: int = FEW) -> Triangle:
    """For a triangle of which columns have been set to zero."""
    return triangularized(upper.T, b, first_rows=1, most_written_out=most_written_out)


def _from_column(j: int, row: Any) -> Any:
    return np.concatenate([np.zeros_like(row, shape=j), row])


def upper_products(rows: Any) -> Any:
    """``rows @ rows.T``, of which only the upper triangle counts."""
    if len(rows) > FEW + 1:
        return rows @ rows.T
    return np.stack([_from_column(j, rows[j:] @ rows[j]) for j in range(len(rows))])


def by_cholesky(gram: Any, most_written_out: int = FEW) -> tuple[Triangle, Any]:
    """The same in half the time, from the normal equations with their right side as a last column.

    It also tells whether they are so well conditioned that this can be trusted.
    """
    n = len(gram)
    if n > most_written_out:

        def eliminate(j: Any, rows: Any) -> list[Any]:
            row = gram[j] - rows[:, j] @ rows
            rows[j] = np.where(np.arange(n + 1) >= j, row * (1 / np.sqrt(row[j])), 0)
            return [rows]

        (factor,) = for_each(n, eliminate, [np.zeros((n, n + 1))])
    else:
        rows: list[Any] = []
        for j in range(n):
            row = gram[j, j:] - sum(above[j] * above[j:] for above in rows)
            rows.append(_from_column(j, row * (1 / np.sqrt(row[0]))))
        factor = np.stack(rows)
    # With a unit diagonal, the least eigenvalue is over a third of the determinant.
    determinant = (np.square(factor.diagonal()) / gram.diagonal()).prod()
    return Triangle(factor[:, :n], factor[:, n]), determinant > _LEAST_DETERMINANT


def solved(upper: Any, b: Any, most_written_out: int = FEW) -> Any:
    """By back substitution. ``b`` is a vector or a matrix."""
    n, inverses = len(upper), inverse_or_zero(upper.diagonal())
    if n > most_written_out:

        def substitute(iteration: Any, x: Any) -> list[Any]:
            j = n - 1 - iteration
            x[j] = (b[j] - upper[j] @ x) * inverses[j]
            return [x]

        return for_each(n, substitute, [np.zeros_like(b)])[0]
    x = []
    for j in reversed(range(n)):
        x.append(b[j] * inverses[j])
        b = b[:j] - np.multiply.outer(upper[:j, j], x[-1])
    return np.stack(x[::-1])


def solved_transposed(upper: Any, b: Any) -> Any:
    return solved(upper.T[::-1, ::-1], b[::-1])[::-1]


def identity_like(upper: Any) -> Any:
    return np.zeros_like(upper) + np.eye(len(upper))


def length_of(x: Any, axis: int | None = None) -> Any:
    return np.sqrt(np.square(x).sum(axis))


def unit_of(x: Any, axis: int | None = None) -> Any:
    """A power of two near the largest magnitude, so that squares in that unit are safe."""
    if active_trace() is None:
        return np.ldexp(1.0, np.clip(np.frexp(abs(x).max(axis))[1], -1000, 1000))
    largest = largest_part(x, axis)
    exponent = np.where(largest > 0, np.clip(exponent_of(largest), -1000, 1000), 0)
    return ldexp(np.ones_like(largest), exponent)
