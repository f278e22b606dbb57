"""Scaling rows and columns by powers of two, so that their units decide nothing."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._frontend.tracers.elementwise import exponent_of, ldexp

#: The exponent of zero: far below any sum of real ones.
_ABSENT = -(2.0**16)
#: As in LAPACK's gesvx, rows within about a factor of ten are left alone, and keep their pivots.
_EVEN_ROWS = 3


def exponents_of(a: Any) -> Any:
    sizes = np.maximum(abs(a.real), abs(a.imag)) if a.dtype.kind == "c" else abs(a)
    return np.where(sizes > 0, exponent_of(sizes), _ABSENT)


def _present(exponents: Any) -> Any:
    return np.where(exponents < _ABSENT / 2, 0, exponents)


def highest(exponents: Any, axis: int) -> Any:
    """0 for a line of zeros."""
    return _present(exponents.max(axis=axis))


class Scaling(NamedTuple):
    """The exponents by which rows and columns are divided, to largest entries near 1."""

    rows: Any
    columns: Any

    @property
    def of_entries(self) -> Any:
        return self.rows[:, None] + self.columns

    def applied(self, a: Any) -> Any:
        return ldexp(a, -self.of_entries)

    def inverse_from(self, scaled_inverse: Any) -> Any:
        return ldexp(scaled_inverse, -self.of_entries.T)


def uniform(a: Any) -> Scaling:
    exponents = exponents_of(a)
    columns = np.zeros_like(exponents[0]) + _present(exponents.max())
    return Scaling(np.zeros_like(exponents[:, 0]), columns)


def of_columns(a: Any) -> Scaling:
    exponents = exponents_of(a)
    return Scaling(np.zeros_like(exponents[:, 0]), highest(exponents, 0))


def candidates(a: Any) -> list[Scaling]:
    """One undoes any scaling of the columns, one of the rows, and one that of a covariance."""
    exponents = exponents_of(a)
    starts = [highest(exponents, 0), np.zeros_like(exponents[0])]
    if a.shape[0] == a.shape[1]:
        roots = np.floor(_present(exponents.diagonal()) / 2)
        bounds_all = (exponents - roots[:, None] - roots).max() <= 2
        starts.append(np.where(bounds_all, roots, 0))

    def completed(columns: Any) -> Scaling:
        rows = highest(exponents - columns, 1)
        rows = np.where(rows.max() - rows.min() <= _EVEN_ROWS, rows.max(), rows)
        return Scaling(rows, highest(exponents - rows[:, None], 0))

    return list(map(completed, starts))


def best(scalings: Sequence[Scaling]) -> Scaling:
    """That which divides by least, and so leaves the largest determinant."""

    def better(first: Scaling, second: Scaling) -> Scaling:
        is_second = second.of_entries.sum() < first.of_entries.sum()
        return Scaling(*(np.where(is_second, y, x) for x, y in zip(first, second, strict=True)))

    return functools.reduce(better, scalings)
