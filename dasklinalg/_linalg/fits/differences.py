"""The columns of a Jacobian from the residuals alone."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from dasklinalg._frontend.python.calls.functions import like_a_users
from dasklinalg._frontend.tracers.loops import for_each
from dasklinalg._linalg.fits.problem import FORWARD_STEP, LeastSquares
from dasklinalg._linalg.fits.triangles import length_of

#: The steps of a central difference, in the order in which they are tried: as a share of the
#: parameter, and then one for a parameter that is only by chance not zero. The first is long, since
#: a solver in the model leaves errors far above rounding.
_SHARES, _STEPS = np.array([1e-4, 1e-6, 1e-2, 1e-8, 0]), np.array([0, 0, 0, 0, 1e-4])
#: A step is good if the slopes on its two sides differ by less than this share.
_STRAIGHT = 2e-3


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


def forward_differences(problem: LeastSquares, x: Any, residuals: Any) -> Any:
    return _slopes(problem, x, residuals, problem.inwards(x, FORWARD_STEP * magnitudes_of(x)))


def _central(problem: LeastSquares, x: Any, residuals: Any, steps: Any) -> tuple[Any, Any]:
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
def central_differences(problem: LeastSquares, x: Any, residuals: Any) -> Any:
    """Each column is from a step that is neither lost in noise nor long enough to bend."""
    columns = np.zeros_like(residuals, shape=(len(x), len(residuals)))
    bends, iteration = np.full_like(x, math.inf), np.zeros_like(x[0], np.int64)
    while (iteration < len(_SHARES)) & (bends > _STRAIGHT).any():
        is_now = np.arange(len(_SHARES)) == iteration
        steps = (_SHARES * is_now).sum() * magnitudes_of(x) + (_STEPS * is_now).sum()
        found, own = _central(problem, x, residuals, steps)
        is_better = (bends > _STRAIGHT) & (
            own < np.fmin(bends / 2, np.where(iteration, 1, math.inf))
        )
        columns = np.where(is_better[:, None], found, columns)
        bends, iteration = np.where(is_better, own, bends), iteration + 1
    return columns
