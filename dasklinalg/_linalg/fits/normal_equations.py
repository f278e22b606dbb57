"""Lawson and Hanson's method on the normal equations, where an iteration takes no pass over ``a``.

That serves only a well-conditioned problem. So the solution is refined with the true residuals, and
counts only if that has converged and shows it to be optimal.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dasklinalg._common.dtypes import DOUBLE_EPS
from dasklinalg._frontend.python.calls.functions import like_a_users
from dasklinalg._frontend.tracers.constants import lifted
from dasklinalg._frontend.tracers.loops import branch
from dasklinalg._linalg.fits.lawson_hanson import shares_to_zero
from dasklinalg._linalg.fits.passive_columns import BLOCK, UpdatedTriangle, iterations
from dasklinalg._linalg.fits.triangles import length_of, triangularized

#: Squared sines of the angle between a column and the passive ones. Below the first, it cannot
#: join. Below the second, a gradient within rounding of zero could hide a gain.
_LEAST_PIVOT, _CLEAR_PIVOT = 1e-8, 1e-4
#: Beside the solution. After a second correction of this size, the next would be below rounding.
_CONVERGED = 1e-10
_PRECISION = 8 * DOUBLE_EPS


def _gram(a: Any, is_wanted: Any) -> Any:
    """``a.T @ a`` in square pieces, which spares half of it, and fits a kernel at any size."""
    n = a.shape[1]
    starts = np.minimum(np.arange(0, n, BLOCK), n - BLOCK)
    corners = lifted(starts[np.transpose(np.tril_indices(len(starts)))])
    gram = np.zeros_like(a, shape=(n, n))
    for number in iterations(len(corners) * is_wanted, len(corners), gram):
        rows, columns = (slice(i, i + BLOCK) for i in corners[number])
        gram[rows, columns] = piece = a.T[rows] @ a[:, columns]
        gram[columns, rows] = piece.T
    return gram


class _UpdatedCholesky(UpdatedTriangle):
    """Its rows are whole rows of ``Q.T @ a``, so they keep the gradient up to date too."""

    def __init__(self, gram: Any, gradient: Any) -> None:
        super().__init__(np.sqrt(gram.diagonal()), len(gram))
        self._gram, self.gradient = gram, gradient.copy()

    def change(self, is_leaving: Any, is_passive: Any, is_joining: Any, entering: Any) -> Any:
        """At most one column leaves or joins. Tells whether its pivot is too small."""
        self._remove(is_leaving, is_passive)
        slot, row = self._used(), self._gram[entering].copy()
        for slots, is_used in self._used_blocks(is_joining, row):
            row -= np.where(is_used, self._upper[slots, entering], 0) @ self._upper[slots]
        inverse = np.where(is_joining, 1 / np.sqrt(row[entering]), 0)
        self._upper[slot] = direction = np.where(is_leaving, self._upper[slot], row * inverse)
        along = np.where(is_leaving, -self._reached[slot], self.gradient[entering] * inverse)
        self._columns[slot], self._reached[slot] = entering, along
        self._count += is_joining
        self.gradient -= along * direction
        return ~(self.norms[entering] * inverse < _LEAST_PIVOT**-0.5)

    def refine(self, a: Any, b: Any, x: Any) -> Any:
        """Correct the solution twice. Returns the last correction."""
        step = np.zeros_like(x)
        for _ in iterations(2, 2, x, step, self.gradient, self._reached):
            self.gradient[:] = (b - x @ a.T) @ a
            for j in iterations(self._used(), self._most, self.gradient, self._reached):
                column = self._column(self._columns[j])
                self._reached[j] = along = self.gradient[column] / self._upper[j, column]
                self.gradient -= along * self._upper[j]
            step[:] = self.solution()
            x += step
        return step

    def is_clear_of_passive(self) -> Any:
        rows = np.where(np.arange(len(self._upper))[:, None] < self._used(), self._upper, 0)
        return length_of(rows, axis=0) ** 2 <= (1 - _CLEAR_PIVOT) * self.norms**2


def if_well_conditioned(a: Any, b: Any, units: Any, most: int, is_wanted: Any) -> Any:
    """As `non_negative`, but it may give up."""
    # A few columns of a dictionary already show that the normal equations would be wasted.
    sample = triangularized(a.T[:BLOCK], a[:, 0], math.sqrt(_LEAST_PIVOT)).upper
    is_promising = (sample.diagonal() > 0).all()
    # Outside the branch, this is done once for a matrix that all items share.
    gram = _gram(a, is_promising)
    nothing = np.full_like(units, math.nan), np.zeros_like(is_wanted)
    return branch(is_promising & is_wanted, lambda: _solution(a, gram, b, units, most), nothing)


@like_a_users
def _solution(a: Any, gram: Any, b: Any, units: Any, most: int) -> tuple[Any, Any]:
    factors, length = _UpdatedCholesky(gram, b @ a), length_of(b)
    norms, places, x = factors.norms, np.arange(len(gram)), np.zeros_like(units)
    is_passive, is_found = np.zeros_like(units, bool), np.zeros_like(length, bool)[()]
    for _ in range(most):
        z = factors.solution()
        is_negative = is_passive & ~(z > 0)
        if is_leaving := is_negative.any():
            shares = shares_to_zero(x, z, is_negative)
            is_passive &= places != shares.argmin()
            z[:] = np.where(is_passive, x + shares.min() * (z - x), 0)
        x[:] = z
        is_candidate = ~is_passive & (factors.gradient > _PRECISION * length * norms)
        entering = np.where(is_candidate, factors.gradient * units, -math.inf).argmax()
        is_found = ~is_leaving & ~is_candidate[entering]
        is_too_small = factors.change(is_leaving, is_passive, ~is_leaving & ~is_found, entering)
        if is_found | is_too_small:
            break
        is_passive[entering] |= ~is_leaving
    if not is_found:
        return x, False
    step = factors.refine(a, b, x)
    size = length + abs(x) @ norms
    rounding = _PRECISION * size
    is_optimal = np.where(
        is_passive,
        x * norms >= -rounding,
        factors.gradient <= np.where(factors.is_clear_of_passive(), rounding, -rounding) * norms,
    )
    return np.maximum(x, 0), is_optimal.all() & (abs(step) @ norms <= _CONVERGED * size)
