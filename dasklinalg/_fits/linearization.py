"""A nonlinear least-squares problem, and its linear model at a point."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._derivatives.functions import Differentiable
from dasklinalg._dtypes import DOUBLE_EPS
from dasklinalg._fits.triangles import DEPENDENT, length_of, triangularized, unit_of
from dasklinalg._python.functions import like_a_users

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

#: The weight of a point in a step is the curvature of its loss, but at least this share of the
#: slope. Without that, outliers would pull with no weight to hold them.
_LEAST_CURVATURE = 0.2
#: Lengths between this and its inverse have squares that lose nothing.
_SMALLEST_SAFE = 1e-120
_DIFFERENCE = math.sqrt(DOUBLE_EPS)


class Problem(NamedTuple):
    #: From the parameters to the residuals. A plain function is differentiated by differences.
    function: Differentiable | Callable[[Any], Any]
    #: Both None, or both arrays.
    lower: Any
    upper: Any
    loss: Loss | None
    f_scale: Any

    @property
    def dependent(self) -> float:
        """The share of a column that its errors could make up."""
        return DEPENDENT if isinstance(self.function, Differentiable) else 64 * _DIFFERENCE


class Local(NamedTuple):
    """``cost(x + step) = length**2 - |reached|**2 + |reached + upper @ step|**2``, nearly."""

    upper: Any
    reached: Any
    length: Any
    #: The lengths of the Jacobian's columns.
    norms: Any


@like_a_users
def _differences(problem: Problem, x: Any, residuals: Any) -> Any:
    steps = _DIFFERENCE * np.where(x == 0, 1, abs(x))
    if problem.upper is not None:
        steps = np.where(x + steps <= problem.upper, steps, np.maximum(-steps, problem.lower - x))
    columns, j = np.zeros((len(x), len(residuals))), np.zeros_like(x[0])
    while j < len(x):
        is_own = np.arange(len(x)) == j
        moved = np.where(is_own, x + steps, x)
        slopes = (problem.function(moved) - residuals) / (moved - x).sum()
        columns, j = np.where(is_own[:, None], slopes, columns), j + 1
    return columns


def with_derivatives(problem: Problem, x: Any) -> tuple[Any, Any]:
    """The residuals, and the columns of their Jacobian."""
    if not isinstance(problem.function, Differentiable):
        residuals = problem.function(x)
        return residuals, _differences(problem, x, residuals)
    residuals, columns = problem.function.with_derivatives(x)
    return residuals, np.stack(columns) if isinstance(columns, list) else columns


@like_a_users
def made_finite(problem: Problem, x: Any, residuals: Any, columns: Any) -> Any:
    """Differences stand in for derivatives such as that of a root at zero."""
    is_finite = np.isfinite(columns)
    if not is_finite.all():
        columns = np.where(is_finite, columns, _differences(problem, x, residuals))
    return columns


def weighted(problem: Problem, residuals: Any, is_final: bool) -> tuple[Any, Any, Any]:
    """Factors for the rows of the Jacobian, the right side, and the root of the cost.

    For the final covariance, the factors are SciPy's.
    """
    assert problem.loss
    values, slopes, curvatures = problem.loss(np.square(residuals * (1 / problem.f_scale)))
    roots = np.sqrt(np.maximum(curvatures, DOUBLE_EPS if is_final else _LEAST_CURVATURE * slopes))
    side = np.where(roots == 0, 0, residuals * slopes / roots)
    return roots, side, problem.f_scale * np.sqrt(values.sum())


def _is_safe(lengths: Any) -> Any:
    return ((lengths > _SMALLEST_SAFE) & (lengths < 1 / _SMALLEST_SAFE)).all()


@like_a_users
def linearized(problem: Problem, x: Any, is_final: bool = False) -> Local:
    residuals, columns = with_derivatives(problem, x)
    if problem.loss is None:
        roots, side, length = 1, residuals, length_of(residuals)
    else:
        roots, side, length = weighted(problem, residuals, is_final)
    upper, reached = triangularized(
        columns if problem.loss is None else columns * roots, side, problem.dependent
    )
    norms = length_of(upper, axis=0)
    if not (_is_safe(norms) & _is_safe(length)) and np.isfinite(residuals).all():
        columns = made_finite(problem, x, residuals, columns) * roots
        units, unit = unit_of(columns, axis=1), unit_of(side)
        upper, reached = triangularized(columns / units[:, None], side / unit, problem.dependent)
        norms, upper, reached = length_of(upper, axis=0) * units, upper * units, reached * unit
        if problem.loss is None:
            length = length_of(side / unit) * unit
    return Local(upper, reached, np.where(np.isfinite(norms.sum()), length, math.nan), norms)
