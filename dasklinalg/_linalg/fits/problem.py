"""A nonlinear least-squares problem: its residuals, its bounds and its loss."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._common.dtypes import DOUBLE_EPS
from dasklinalg._frontend.derivatives.functions import Differentiable
from dasklinalg._frontend.derivatives.smoothness import Roughness
from dasklinalg._linalg.fits.triangles import DEPENDENT

#: A loss, its slope, and ``slope + 2 z * curvature``, of the squared residuals ``z``.
Loss = Callable[[Any], tuple[Any, Any, Any]]


def _huber(z: Any) -> tuple[Any, Any, Any]:
    root = np.sqrt(np.maximum(z, 1))
    return np.where(z <= 1, z, 2 * root - 1), 1 / root, np.where(z <= 1, 1.0, 0.0)


def _soft_l1(z: Any) -> tuple[Any, Any, Any]:
    root = np.sqrt(1 + z)
    return 2 * z / (root + 1), 1 / root, 1 / root / (1 + z)


def _cauchy(z: Any) -> tuple[Any, Any, Any]:
    slope = 1 / (1 + z)
    return np.log1p(z), slope, (1 - z) * slope * slope


def _arctan(z: Any) -> tuple[Any, Any, Any]:
    slope = 1 / (1 + z * z)
    return np.arctan(z), slope, (4 * slope - 3) * slope


LOSSES: dict[str, Loss | None] = {
    "linear": None,
    "soft_l1": _soft_l1,
    "huber": _huber,
    "cauchy": _cauchy,
    "arctan": _arctan,
}

#: The step of a forward difference, beside the parameter, and about the error of its result.
FORWARD_STEP = math.sqrt(DOUBLE_EPS)


class LeastSquares(NamedTuple):
    #: From the parameters to the residuals. A plain function has forward differences in place of
    #: exact derivatives.
    function: Differentiable | Callable[[Any], Any]
    #: Both None, or both arrays.
    lower: Any
    upper: Any
    loss: Loss | None
    f_scale: Any
    #: Whether those derivatives have proved wrong, so that central differences take their place.
    is_differenced: Any = np.False_

    def is_nonlinear(self, count: int) -> Any:
        """For each parameter. If none is known to be linear, none is marked."""
        linear = self.function.linear_places if isinstance(self.function, Differentiable) else []
        return ~np.isin(np.arange(count), linear) & bool(linear)

    @property
    def roughness(self) -> Roughness:
        if isinstance(self.function, Differentiable):
            return self.function.roughness
        return Roughness.DECIDING

    @property
    def may_mislead(self) -> bool:
        """Whether its derivatives may have nothing to do with how the residuals change."""
        return self.roughness is Roughness.DECIDING

    @property
    def dependent(self) -> Any:
        """The share of a column that its errors could make up."""
        if not self.may_mislead:
            return DEPENDENT
        is_exact = isinstance(self.function, Differentiable) & ~self.is_differenced
        return np.where(is_exact, DEPENDENT, 64 * FORWARD_STEP)

    def at(self, x: Any) -> Any:
        """The residuals alone."""
        return (
            self.function.at(x) if isinstance(self.function, Differentiable) else self.function(x)
        )

    def clipped(self, x: Any) -> Any:
        return x if self.lower is None else np.clip(x, self.lower, self.upper)

    def inwards(self, x: Any, steps: Any) -> Any:
        """``x + steps``, but the other way where a bound leaves more room there."""
        if self.lower is None:
            return x + steps
        ahead, behind = self.clipped(x + steps), self.clipped(x - steps)
        return np.where((ahead == x + steps) | (abs(ahead - x) >= abs(behind - x)), ahead, behind)
