"""The second pass of `inv` and `solve`, for matrices with a small pivot. It is LAPACK's gesvx.

Such a matrix is singular, badly conditioned or only badly scaled. Once it is equilibrated, its
solution is as accurate as its condition allows, and that condition tells the three apart.
"""

from __future__ import annotations

import functools
from typing import Any, TypedDict

import numpy as np

from dasklinalg._common.dtypes import given_epsilon
from dasklinalg._common.errors import NON_FINITE
from dasklinalg._frontend.tracers.calls import call
from dasklinalg._frontend.tracers.constants import constant
from dasklinalg._frontend.tracers.elementwise import ldexp
from dasklinalg._frontend.tracers.failure import Verdict
from dasklinalg._frontend.tracers.reductions import largest_part
from dasklinalg._ir.operations import OPERATIONS
from dasklinalg._linalg.operations import equilibration
from dasklinalg._linalg.operations.equilibration import Scaling

#: A right side is shifted just enough that its largest entry is between 1 and this power of two.
#: That leaves the solution room to grow, and the small entries theirs.
_SIDE_EXPONENT = 768
#: Below this order, the limit on the reciprocal condition number rises above eps.
#: Sums over samples leave a covariance off by a few eps, which the norms of so few entries do not
#: outweigh: at eps itself, up to one in seven singular ones would pass.
_SMALL_ORDER = 7
#: In single precision it rises less, as ordinary regular matrices come that near.
_MOST_RISE_IN_SINGLE = 2


class SolveOptions(TypedDict):
    #: Whether a matrix fails if it is singular to working precision, and not only by a zero pivot.
    checks: bool
    #: Whether the matrix was given in single precision, which then is its working precision.
    is_single: bool


#: For a call that gives whatever solution there is.
UNCHECKED = SolveOptions(checks=False, is_single=False)


def one_norm(a: Any) -> Any:
    return abs(a).sum(axis=0).max()


def report_ill(verdict: Verdict, a: Any, is_ill: Any) -> None:
    verdict.report(np.where(is_ill, constant(len(a) + 1, np.int32), 0))


def adopt_solution(verdict: Verdict, a: Any, b: Any, code: Any) -> None:
    """Take on the code of a solver, which does not say where its input was not finite."""
    verdict.screen(a)
    verdict.mark_lost_columns(~np.isfinite(largest_part(b, axis=0)))
    verdict.report(np.where(code == NON_FINITE, 0, code))


class _Equilibrated:
    def __init__(self, a: Any) -> None:
        self._a, self._candidates = a, equilibration.candidates(a)
        self.scaling = equilibration.best(self._candidates)
        self.matrix = self.scaling.applied(a)

    def check(self, verdict: Verdict, options: SolveOptions, inverse: Any) -> None:
        """A matrix is regular if it shows so as it stands, or under any of the scalings."""
        rise = max(1, _SMALL_ORDER / len(inverse))
        if options["is_single"]:
            rise = min(rise, _MOST_RISE_IN_SINGLE)
        least = constant(given_epsilon(options["is_single"]) * rise)

        def is_regular(other: Scaling) -> Any:
            rescaled = ldexp(abs(inverse), (other.of_entries - self.scaling.of_entries).T)
            return one_norm(other.applied(self._a)) * one_norm(rescaled) * least <= 1

        verdicts = map(is_regular, [equilibration.uniform(self._a), *self._candidates])
        report_ill(verdict, self._a, ~functools.reduce(np.logical_or, verdicts))


def careful_inv(verdict: Verdict, options: SolveOptions, a: Any) -> list[Any]:
    equilibrated = _Equilibrated(a)
    inverse, code = call(OPERATIONS["inv"], UNCHECKED, a=equilibrated.matrix)
    verdict.adopt(code)
    if options["checks"]:
        equilibrated.check(verdict, options, inverse)
    return [equilibrated.scaling.inverse_from(inverse)]


def is_singular(a: Any, is_single: bool) -> Any:
    """By the rule of `inv`, for the second pass of another operation."""
    options = SolveOptions(checks=True, is_single=is_single)
    return call(OPERATIONS["inv"], options, "second", a=a)[1] > 0


def careful_solve(verdict: Verdict, options: SolveOptions, a: Any, b: Any) -> list[Any]:
    equilibrated = _Equilibrated(a)
    rows, columns = (exponents[:, None] for exponents in equilibrated.scaling)
    sizes = equilibration.highest(equilibration.exponents_of(b) - rows, 0)
    shifts = sizes - np.clip(sizes, 0, _SIDE_EXPONENT)
    scaled_b = ldexp(b, -(rows + shifts))
    x, code = call(OPERATIONS["solve"], UNCHECKED, a=equilibrated.matrix, b=scaled_b)
    adopt_solution(verdict, a, b, code)
    if options["checks"]:
        inverse, _ = call(OPERATIONS["inv"], UNCHECKED, a=equilibrated.matrix)
        equilibrated.check(verdict, options, inverse)
    return [ldexp(x, shifts - columns)]
