"""The linear model of a least-squares problem at a point, by derivatives or differences."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._common.dtypes import DOUBLE_EPS
from dasklinalg._frontend.derivatives.functions import Differentiable
from dasklinalg._frontend.python.calls.functions import like_a_users
from dasklinalg._frontend.tracers.loops import for_each
from dasklinalg._linalg.fits.problem import FORWARD_STEP, LeastSquares
from dasklinalg._linalg.fits.triangles import (
    by_cholesky,
    length_of,
    triangularized,
    unit_of,
    upper_products,
)

#: The steps of a central difference, in the order in which they are tried: as a share of the
#: parameter, and then one for a parameter that is only by chance not zero. The first is long, since
#: a solver in the model leaves errors far above rounding.
_SHARES, _STEPS = np.array([1e-4, 1e-6, 1e-2, 1e-8, 0]), np.array([0, 0, 0, 0, 1e-4])
#: A step is good if the slopes on its two sides differ by less than this share.
_STRAIGHT = 2e-3
#: The weight of a point in a step is the curvature of its loss, but at least this share of the
#: slope. Without that, outliers would pull with no weight to hold them.
_LEAST_CURVATURE = 0.2
#: Lengths between this and its inverse have squares that lose nothing.
_SMALLEST_SAFE = 1e-120


def magnitudes_of(x: Any) -> Any:
    return np.where(x == 0, 1, abs(x))


def _slopes(problem: LeastSquares, x: Any, residuals: Any, ends: Any) -> Any:
    """Row ``i`` is along the way of the parameter ``i % n`` to ``ends[i]``."""
    n = len(x)

    def fill_next(i: Any, slopes: Any) -> list[Any]:
        j = i % n
        moved = problem.at(np.where(np.arange(n) == j, ends[i], x))
        slopes[i] = (moved - residuals) / (ends[i] - x[j])
        return [slopes]

    empty = np.zeros_like(residuals, shape=(len(ends), len(residuals)))
    return for_each(len(ends), fill_next, [empty])[0]


def _forward_differences(problem: LeastSquares, x: Any, residuals: Any) -> Any:
    return _slopes(problem, x, residuals, problem.inwards(x, FORWARD_STEP * magnitudes_of(x)))


def central(problem: LeastSquares, x: Any, residuals: Any, steps: Any) -> tuple[Any, Any]:
    """The slopes of the parabolas through three points, and how far those are from straight."""
    first, second = problem.inwards(x, steps), problem.inwards(x, -steps)
    second = np.where(second == first, (x + first) / 2, second)
    slopes = _slopes(problem, x, residuals, np.concatenate([first, second]))
    one, other = slopes[: len(x)], slopes[len(x) :]
    one = np.where(np.isfinite(one), one, other)
    other = np.where(np.isfinite(other), other, one)
    columns = one + (other - one) * ((first - x) / (first - second))[:, None]
    return columns, length_of(other - one, axis=1) / length_of(columns, axis=1)


@like_a_users
def _central_differences(problem: LeastSquares, x: Any, residuals: Any) -> Any:
    """Each column is from a step that is neither lost in noise nor long enough to bend."""
    columns = np.zeros_like(residuals, shape=(len(x), len(residuals)))
    bends, iteration = np.full_like(x, math.inf), np.zeros_like(x[0], np.int64)
    while (iteration < len(_SHARES)) & (bends > _STRAIGHT).any():
        is_now = np.arange(len(_SHARES)) == iteration
        steps = (_SHARES * is_now).sum() * magnitudes_of(x) + (_STEPS * is_now).sum()
        found, own = central(problem, x, residuals, steps)
        is_better = (bends > _STRAIGHT) & (
            own < np.fmin(bends / 2, np.where(iteration, 1, math.inf))
        )
        columns = np.where(is_better[:, None], found, columns)
        bends, iteration = np.where(is_better, own, bends), iteration + 1
    return columns


class Local(NamedTuple):
    """``cost(x + step) = length**2 - |reached|**2 + |reached + upper @ step|**2``, nearly."""

    upper: Any
    reached: Any
    length: Any
    #: The lengths of the Jacobian's columns.
    norms: Any


def augmented_jacobian(problem: LeastSquares, x: Any) -> Any:
    """Its columns, and then the residuals."""
    if isinstance(problem.function, Differentiable):
        residuals, columns = problem.function.with_derivatives(x)
    else:
        residuals = problem.function(x)
        columns = _forward_differences(problem, x, residuals)
    if isinstance(columns, list):
        return np.stack([*columns, residuals])
    return np.concatenate([columns, residuals[None]])


@like_a_users
def sound_columns(problem: LeastSquares, x: Any, augmented: Any) -> Any:
    """Differences stand in for derivatives that mislead, or are infinite as a root's at zero."""
    columns, is_finite = augmented[:-1], np.isfinite(augmented)
    differences = _central_differences if problem.may_mislead else _forward_differences
    if is_finite[-1].all() and (problem.is_differenced | ~is_finite.all()):
        is_sound = is_finite[:-1] & ~problem.is_differenced
        columns = np.where(is_sound, columns, differences(problem, x, augmented[-1]))
    return columns


def weighted(problem: LeastSquares, residuals: Any, is_final: bool) -> tuple[Any, Any, Any]:
    """Factors for the rows of the Jacobian, the right side, and the root of the cost.

    For the final covariance, the factors are SciPy's.
    """
    assert problem.loss
    values, slopes, curvatures = problem.loss(np.square(residuals * (1 / problem.f_scale)))
    roots = np.sqrt(np.maximum(curvatures, DOUBLE_EPS if is_final else _LEAST_CURVATURE * slopes))
    side = np.where(roots == 0, 0, residuals * slopes / roots)
    return roots, side, problem.f_scale * np.sqrt(values.sum())


def _by_qr(columns: Any, side: Any, dependent: Any) -> Local:
    units, unit = unit_of(columns, axis=1), unit_of(side)
    columns, side = columns * (1 / units)[:, None], side * (1 / unit)
    upper, reached = triangularized(columns, side, dependent)
    lengths = length_of(side) * unit, length_of(upper, axis=0) * units
    return Local(upper * units, reached * unit, *lengths)


@like_a_users
def linearized(problem: LeastSquares, x: Any, is_final: bool = False) -> Local:
    plain = augmented = augmented_jacobian(problem, x)
    roots = 1
    if problem.loss:
        roots, side, length = weighted(problem, plain[-1], is_final)
        augmented = np.concatenate([plain[:-1] * roots, side[None]])
    gram = upper_products(augmented)
    ((upper, reached), is_trusted), lengths = by_cholesky(gram[:-1]), np.sqrt(gram.diagonal())
    local = Local(upper, reached, lengths[-1], lengths[:-1])
    is_safe = ((lengths > _SMALLEST_SAFE) & (lengths < 1 / _SMALLEST_SAFE)).all()
    if not (is_safe & is_trusted & ~problem.is_differenced | np.isnan(local.length)):
        local = _by_qr(sound_columns(problem, x, plain) * roots, augmented[-1], problem.dependent)
    length = length if problem.loss else local.length
    return local._replace(length=np.where(np.isfinite(local.norms.sum()), length, math.nan))
