"""The dependence among rows or columns that rounding has hidden, whatever their units.

Rounding changes each entry by a share of its own size. So a small singular value is real if scaling
the matrix makes it large, and is rounding error if the scaled matrix has one that is as small.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from dasklinalg._common.dtypes import SINGLE_EPS
from dasklinalg._frontend.tracers.arranging import adjoint
from dasklinalg._frontend.tracers.elementwise import ldexp, over_real, squared_magnitude, times_real
from dasklinalg._frontend.tracers.failure import Verdict
from dasklinalg._linalg.operations import equilibration
from dasklinalg._linalg.operations.factors import SCALED_SVD


def rounding_of(array: Any) -> float:
    """What is left of a dependence among unit columns of this dtype, if that is below double."""
    if array.dtype.char in "fF":
        # Columns that are dependent but for a few roundings stay below a quarter of this.
        return 4 * SINGLE_EPS
    # Nobody computes in half precision, so its numbers were rounded once.
    return float(np.finfo(np.float16).eps) / 2 if array.dtype.char == "e" else 0.0


def column_norms(a: Any) -> Any:
    return np.sqrt(squared_magnitude(a).sum(axis=0))


class ScaledMatrix:
    """The SVD of a matrix that is equilibrated, and then has columns of unit length."""

    def __init__(self, verdict: Verdict, a: Any) -> None:
        # A small row of a tall matrix is mostly one in which terms have cancelled, and left noise.
        is_tall = a.shape[0] > a.shape[1]
        scalings = [equilibration.of_columns(a)] if is_tall else equilibration.candidates(a)
        self._a, self._scaling = a, equilibration.best(scalings)
        scaled = self._scaling.applied(a)
        self._norms = np.maximum(column_norms(scaled), 1)
        self._unit = over_real(scaled, self._norms)
        self._u, s, self._vh, exponent = verdict.call(
            SCALED_SVD, {"hermitian": False, "vectors": True}, a=self._unit
        )
        self.values = ldexp(s, exponent)

    def without(self, rounding: Any) -> tuple[Any, Any]:
        """The matrix with each dependence made exact that holds within this, and its rank."""
        is_noise = self.values <= rounding
        null = np.where(is_noise[:, None], self._vh, 0)
        # A tiny column would take over any dependence in which it seemed to have a part.
        null = np.where(column_norms(null) > rounding, null, 0)
        noise = times_real(self._unit @ adjoint(null) @ null, self._norms)
        return self._a - ldexp(noise, self._scaling.of_entries), (~is_noise).sum(dtype=np.int32)

    def left_inverse(self) -> Any:
        """The pseudo-inverse, if the columns are independent."""
        inverse = adjoint(self._vh) @ over_real(adjoint(self._u), self.values[:, None])
        return self._scaling.inverse_from(over_real(inverse, self._norms[:, None]))
