"""The shortest solution of a triangular system, among the directions that `lstsq` keeps.

Substitution is indifferent to the units of the columns. The SVD is not, so a matrix of full rank
gets only its singular values from it.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from dasklinalg._common.dtypes import SINGLE_EPS
from dasklinalg._frontend.tracers.arranging import adjoint, identity
from dasklinalg._frontend.tracers.calls import call
from dasklinalg._frontend.tracers.constants import constant, literal, positions
from dasklinalg._frontend.tracers.elementwise import ldexp, over_real, squared_magnitude
from dasklinalg._frontend.tracers.failure import Verdict
from dasklinalg._frontend.tracers.loops import branch
from dasklinalg._linalg.operations.dependence import column_norms
from dasklinalg._linalg.operations.designs import Design, substituted
from dasklinalg._linalg.operations.digits import SAFE_CONDITION
from dasklinalg._linalg.operations.factors import SCALED_SVD

#: Up to this condition number, the least singular value is a close enough bound on the inverse.
_EVEN_VALUES = 8


class FullRank:
    """For a first pass: what does not clearly have full rank is left to the second."""

    is_truncated = False

    def __init__(self, verdict: Verdict, design: Design, rcond: Any) -> None:
        self._design, upper, norms = design, design.upper, design.column_norms
        self.rank = constant(len(upper), norms.dtype)
        if "s" in verdict.wanted:
            self.values, code = _singular_values(upper)
            verdict.adopt(code)
            largest, least = self.values[0], self.values[-1]
            is_uneven = least * _EVEN_VALUES < largest
            bounds = np.ones_like(self.values) / least
            (self.sensitivities,) = branch(is_uneven, lambda: [_rows_of_inverse(upper)], [bounds])
        else:
            self.values, self.sensitivities = 0, _rows_of_inverse(upper)
            largest, least = np.linalg.norm(upper), 1 / np.linalg.norm(self.sensitivities)
        if design.is_wide:
            is_clear = least * SAFE_CONDITION > largest
        else:
            # The condition number with unit columns, within a factor of the root of their number.
            condition = np.linalg.norm(norms * self.sensitivities)
            is_clear = (condition < SAFE_CONDITION) & (norms.min() > largest * SINGLE_EPS)
        count = design.rows.count
        is_clear = is_clear & (least > 2 * rcond * largest) & (count >= self.rank)
        verdict.doubt(~is_clear & (count > 0) & (verdict.code == 0))

    def solve(self, reached: Any) -> list[Any]:
        """The solutions, and the sums of squares that dropped directions leave."""
        return _substituted(self._design, reached)


class MinimumNorm:
    """Drops the singular values up to ``rcond`` times the largest, and all beyond the ``most``."""

    def __init__(self, verdict: Verdict, design: Design, rcond: Any, most: Any) -> None:
        self._design, upper, count = design, design.upper, design.rows.count
        if "s" in verdict.wanted:
            s, code = _singular_values(upper)
        else:
            # Where a bound shows that no direction is dropped, equal values lead to the same.
            limit = 0.5 / np.maximum(rcond, SINGLE_EPS**2)
            may_drop = _may_exceed(upper, limit) | (most < len(upper))
            equal = [np.ones_like(upper[0].real), literal(0, np.int32)]
            s, code = branch(may_drop, lambda: _singular_values(upper), equal)
        verdict.adopt(code)
        places = positions(len(s), s.dtype)
        #: The singular values, of which only as many as there are rows can be more than rounding.
        self.values = s = np.where(places < count, s, 0)
        kept = (s > rcond * s[0]) & (s > 0) & (places < most)
        self._divisors, self.rank = np.where(kept, s, 0), kept.sum(dtype=s.dtype)
        # A matrix that has failed, or has no rows, should cost its neighbours no SVD.
        may_drop = (upper.diagonal() == 0).any() | ~kept[-1]
        self.is_truncated = may_drop & (count > 0) & np.isfinite(s[0])
        nothing = [np.zeros_like(upper), np.zeros_like(upper), literal(0, np.int32)]
        u, vh, code = branch(self.is_truncated, lambda: _singular_vectors(upper), nothing)
        verdict.report(code)
        self._left, self._right = (adjoint(vh), u) if design.is_wide else (u, adjoint(vh))

    def solve(self, reached: Any) -> list[Any]:
        """The solutions, and the sums of squares that the dropped directions leave."""
        whole = _substituted(self._design, reached)
        return branch(self.is_truncated, lambda: self._solve_truncated(reached), whole)

    def _solve_truncated(self, b: Any) -> list[Any]:
        coefficients, divisors = adjoint(self._left) @ b, self._divisors[:, None]
        y = self._right @ np.where(divisors > 0, over_real(coefficients, divisors), 0)
        return [y, np.where(divisors > 0, 0, squared_magnitude(coefficients)).sum(axis=0)]


def _substituted(design: Design, reached: Any) -> list[Any]:
    return [substituted(design.upper, reached, design.is_wide), np.zeros_like(reached[0].real)]


def _may_exceed(upper: Any, limit: Any) -> Any:
    """Of the condition number. The determinant gives a first bound, which needs no inverse."""
    norm = np.linalg.norm(upper)
    is_open = ~((abs(upper.diagonal()) * (1 / norm)).prod() * limit > 1)
    (is_open,) = branch(
        is_open, lambda: [~(norm * np.linalg.norm(_rows_of_inverse(upper)) < limit)], [is_open]
    )
    return is_open


def _rows_of_inverse(upper: Any) -> Any:
    """Their norms."""
    return column_norms(substituted(upper, identity(len(upper), len(upper), upper.dtype)).T)


def _singular_values(upper: Any) -> list[Any]:
    options = {"hermitian": False, "vectors": False}
    s, exponent, code = call(SCALED_SVD, options, a=upper)
    return [ldexp(s, exponent), code]


def _singular_vectors(upper: Any) -> list[Any]:
    options = {"hermitian": False, "vectors": True}
    u, _, vh, _, code = call(SCALED_SVD, options, a=upper)
    return [u, vh, code]
