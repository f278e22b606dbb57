"""A nonlinear least-squares problem, and its linear model at a point."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._derivatives.functions import Differentiable
from dasklinalg._dtypes import DOUBLE_EPS
from dasklinalg._fits.triangles import (
    DEPENDENT,
    by_cholesky,
    length_of,
    triangularized,
    unit_of,
    upper_products,
)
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

    def is_nonlinear(self, count: int) -> Any:
        """For each parameter. If none is known to be linear, none is marked."""
        linear = self.function.linear_places if isinstance(self.function, Differentiable) else []
        return ~np.isin(np.arange(count), linear) & bool(linear)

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


def _differences(problem: Problem, x: Any, residuals: Any) -> Any:
    steps, function = _DIFFERENCE * np.where(x == 0, 1, abs(x)), problem.function
    if problem.upper is not None:
        steps = np.where(x + steps <= problem.upper, steps, np.maximum(-steps, problem.lower - x))
    points = np.where(np.eye(len(x), dtype=bool), x + steps, x)
    if isinstance(function, Differentiable):
        moved = function.at_each(points, residuals)
    else:
        moved = np.stack(list(map(function, points)))
    return (moved - residuals) / (points.diagonal() - x)[:, None]


def augmented_jacobian(problem: Problem, x: Any) -> Any:
    """Its columns, and then the residuals."""
    if isinstance(problem.function, Differentiable):
        residuals, columns = problem.function.with_derivatives(x)
    else:
        residuals = problem.function(x)
        columns = _differences(problem, x, residuals)
    if isinstance(columns, list):
        return np.stack([*columns, residuals])
    return np.concatenate([columns, residuals[None]])


@like_a_users
def made_finite(problem: Problem, x: Any, augmented: Any) -> Any:
    """The columns. Differences stand in for derivatives such as that of a root at zero."""
    columns, is_finite = augmented[:-1], np.isfinite(augmented)
    if is_finite[-1].all() and not is_finite.all():
        columns = np.where(is_finite[:-1], columns, _differences(problem, x, augmented[-1]))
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


def _by_qr(columns: Any, side: Any, dependent: float) -> Local:
    units, unit = unit_of(columns, axis=1), unit_of(side)
    columns, side = columns * (1 / units)[:, None], side * (1 / unit)
    upper, reached = triangularized(columns, side, dependent)
    lengths = length_of(side) * unit, length_of(upper, axis=0) * units
    return Local(upper * units, reached * unit, *lengths)


@like_a_users
def linearized(problem: Problem, x: Any, is_final: bool = False) -> Local:
    plain = augmented = augmented_jacobian(problem, x)
    roots = 1
    if problem.loss:
        roots, side, length = weighted(problem, plain[-1], is_final)
        augmented = np.concatenate([plain[:-1] * roots, side[None]])
    gram = upper_products(augmented)
    ((upper, reached), is_trusted), lengths = by_cholesky(gram[:-1]), np.sqrt(gram.diagonal())
    local = Local(upper, reached, lengths[-1], lengths[:-1])
    is_safe = ((lengths > _SMALLEST_SAFE) & (lengths < 1 / _SMALLEST_SAFE)).all()
    if not (is_safe & is_trusted | np.isnan(local.length)):
        local = _by_qr(made_finite(problem, x, plain) * roots, augmented[-1], problem.dependent)
    length = length if problem.loss else local.length
    return local._replace(length=np.where(np.isfinite(local.norms.sum()), length, math.nan))
