"""The shortest solution of a triangular system, among the directions that `lstsq` keeps.

Substitution is indifferent to the units of the columns. The SVD is not, so a matrix of full rank
gets only its singular values from it. The cut-off names which directions are dropped:

``"given"``
    Those whose singular value is at most ``rcond`` times the largest.
``"default"``
    The same, where ``rcond`` is NumPy's ``eps * max(m, n)`` and falls with the rows that a matrix
    does not use. In single precision no such figure tells dependent columns from an offset beside
    calendar years. There only the matrices that clearly have full rank are fitted, and the rest
    get the code `NEEDS_DOUBLE`.
``"single"``
    For those, now in double precision: the default, and also each direction ``v`` that rounding
    the columns to single precision could have made, which is when
    ``norm(a @ v) <= ROUNDING * norm(column_norms * v)``. A column that is itself rounding noise
    counts there with the norm of the largest.
"""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np

from dasklinalg._errors import NEEDS_DOUBLE, NON_FINITE
from dasklinalg._language.arranging import adjoint, identity
from dasklinalg._language.calls import call, repeat
from dasklinalg._language.constants import constant, literal, positions
from dasklinalg._language.elementwise import ldexp, over_real, squared_magnitude, times_real
from dasklinalg._language.failure import Verdict
from dasklinalg._ops.designs import Design, column_norms, substituted
from dasklinalg._ops.factors import SCALED_SVD

Cutoff = Literal["given", "default", "single"]

SINGLE_EPS = float(np.finfo(np.float32).eps)

#: Columns that are dependent but for a few roundings stay below a quarter of this.
ROUNDING = 4 * SINGLE_EPS

#: A column is noise if it is at most `SINGLE_EPS` times the largest, and its root mean square is
#: below this. The second condition spares a column of ones beside times in seconds.
LOUDEST_NOISE = math.sqrt(SINGLE_EPS)

#: Up to this condition number, once the columns are scaled, single precision keeps half its digits.
SAFE_CONDITION = 1 / math.sqrt(SINGLE_EPS)


class MinimumNorm:
    def __init__(self, verdict: Verdict, design: Design, rcond: Any, cutoff: Cutoff) -> None:
        self._design, upper, count = design, design.upper, design.rows.count
        if "s" in verdict.wanted:
            s, code = _singular_values(upper)
        else:
            # Where a bound shows that no direction is dropped, equal values lead to the same.
            is_single = upper.dtype.char in "fF" or cutoff == "single"
            least_ratio = np.maximum(rcond, 1 / SAFE_CONDITION if is_single else SINGLE_EPS**2)
            is_in_doubt = ~(_condition_bound(upper) * least_ratio < 0.5)
            equal = [np.ones_like(upper[0].real), literal(0, np.int32)]
            s, code = repeat(is_in_doubt | (count < len(upper)), _singular_values, equal, upper)
        verdict.mark_missing(code == NON_FINITE)
        verdict.report(code)
        #: The singular values, of which only as many as there are rows can be more than rounding.
        self.values = s = np.where(positions(len(s), s.dtype) < count, s, 0)
        self.rank, self._is_truncated = constant(len(s), s.dtype), None
        if cutoff == "default" and s.dtype == np.float32:
            verdict.report(np.where(~self._has_clearly_full_rank() & (count > 0), NEEDS_DOUBLE, 0))
            return
        if cutoff != "given":
            m, n = (constant(length, s.dtype) for length in design.shape)
            rcond = rcond * (np.maximum(count, n) / np.maximum(m, n))
        self._truncate(verdict, (s > rcond * s[0]) & (s > 0), cutoff == "single")

    def _has_clearly_full_rank(self) -> Any:
        s, design = self.values, self._design
        is_clear = s[-1] * SAFE_CONDITION > s[0]
        if design.is_wide:
            return is_clear
        may_be_clear = ~is_clear & (design.rows.count >= self.rank) & (s[0] > 0)
        return repeat(may_be_clear, _is_clear_once_scaled, [is_clear], design.upper, s[0])[0]

    def _truncate(self, verdict: Verdict, kept: Any, drops_rounding: bool) -> None:
        s, design = self.values, self._design
        is_singular = (design.upper.diagonal() == 0).any()
        may_drop = is_singular | ~kept[-1]
        if drops_rounding:
            may_drop = may_drop | (s[-1] <= ROUNDING * s[0])
        # A matrix that has failed, or has no rows, should cost its neighbours no SVD.
        may_drop = may_drop & (design.rows.count > 0) & np.isfinite(s[0])
        nothing = [np.zeros_like(design.upper), np.zeros_like(design.upper), literal(0, np.int32)]
        u, vh, code = repeat(may_drop, _singular_vectors, nothing, design.upper)
        verdict.report(code)
        self._left, self._right = (adjoint(vh), u) if design.is_wide else (u, adjoint(vh))
        if drops_rounding:
            doubts = times_real(design.expanded(self._right), self._rounding_of_columns()[:, None])
            kept = kept & (s * s > squared_magnitude(doubts).sum(axis=0))
        self._divisors, self.rank = np.where(kept, s, 0), kept.sum(dtype=s.dtype)
        self._is_truncated = may_drop & (is_singular | ~kept.all())

    def _rounding_of_columns(self) -> Any:
        """By how much single precision leaves each column in doubt."""
        design = self._design
        norms, largest = design.column_norms, design.column_norms.max()
        is_quiet = ldexp(norms, design.exponent) < LOUDEST_NOISE * np.sqrt(design.rows.weight)
        return np.where(is_quiet & (norms <= SINGLE_EPS * largest), largest, norms) * ROUNDING

    def solve(self, reached: Any) -> list[Any]:
        """The solutions, and the sums of squares that the dropped directions leave."""
        design = self._design
        whole = [substituted(design.upper, reached, design.is_wide), np.zeros_like(reached[0].real)]
        if self._is_truncated is None:
            return whole
        factors = self._left, self._divisors, self._right
        return repeat(self._is_truncated, _solve_truncated, whole, *factors, reached)


def _is_clear_once_scaled(_: Any, upper: Any, largest: Any) -> list[Any]:
    norms = column_norms(upper)
    scaled_identity = times_real(identity(len(upper), len(upper), upper.dtype), norms)
    # The condition number with unit columns, within a factor of the root of their number.
    condition = np.linalg.norm(substituted(upper, scaled_identity, adjoint=True))
    return [(norms.min() > largest * SINGLE_EPS) & (condition < SAFE_CONDITION)]


def _condition_bound(upper: Any) -> Any:
    inverse = substituted(upper, identity(len(upper), len(upper), upper.dtype))
    return np.linalg.norm(upper) * np.linalg.norm(inverse)


def _singular_values(*state_and_matrix: Any) -> list[Any]:
    options = {"hermitian": False, "vectors": False}
    s, exponent, code = call(SCALED_SVD, options, a=state_and_matrix[-1])
    return [ldexp(s, exponent), code]


def _singular_vectors(*state_and_matrix: Any) -> list[Any]:
    options = {"hermitian": False, "vectors": True}
    u, _, vh, _, code = call(SCALED_SVD, options, a=state_and_matrix[-1])
    return [u, vh, code]


def _solve_truncated(y: Any, lost: Any, left: Any, divisors: Any, right: Any, b: Any) -> list[Any]:
    coefficients, is_kept = adjoint(left) @ b, divisors[:, None] > 0
    y = right @ np.where(is_kept, over_real(coefficients, divisors[:, None]), 0)
    return [y, np.where(is_kept, 0, squared_magnitude(coefficients)).sum(axis=0)]
