"""A root of as many equations as unknowns, by Powell's hybrid method with MINPACK's rules.

It takes dogleg steps in a trust region, and keeps the Jacobian up to date by Broyden's formula.
Equations may have many roots, and these rules lead to the one that SciPy finds.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._common.dtypes import DOUBLE_EPS
from dasklinalg._frontend.python.calls.functions import like_a_users
from dasklinalg._linalg.fits.triangles import length_of, solved, triangularized, unit_of

#: MINPACK's numbers for the status.
_GOING, SOLVED, _TOO_LONG, _TOO_FINE, _SLOW_JACOBIANS, _SLOW_STEPS = range(6)


class Equations(NamedTuple):
    values: Callable[[Any], Any]
    #: From a point to the columns of the Jacobian. None for forward differences.
    columns: Callable[[Any], Any] | None
    #: Of those differences, beside each unknown.
    step: Any
    xtol: Any
    most_evaluations: Any
    #: The first radius, beside the length of the guess.
    factor: Any


class Root(NamedTuple):
    x: Any
    values: Any
    status: Any
    evaluations: Any
    jacobians: Any


def _length(x: Any) -> Any:
    unit = unit_of(x)
    return length_of(x * (1 / unit)) * unit


@like_a_users
def _columns_at(equations: Equations, x: Any, values: Any) -> Any:
    if equations.columns:
        return equations.columns(x)
    columns = np.zeros_like(x, shape=x.shape * 2)
    steps = equations.step * np.where(x == 0, 1, abs(x))
    for j in range(len(x)):
        moved = np.where(np.arange(len(x)) == j, x + steps, x)
        columns[j] = (equations.values(moved) - values) / steps[j]
    return columns


def _dogleg(columns: Any, values: Any, radius: Any) -> Any:
    """Newton's step if it is short enough, or else where the path to it from the least point
    along the gradient leaves the region."""
    # An unknown without effect gets a very long step, which may bring it to where it has one.
    is_void = (columns == 0).all(axis=1)[:, None] & np.eye(len(values), dtype=bool)
    newton = -solved(*triangularized(np.where(is_void, DOUBLE_EPS, columns), values, 0.0))
    gradient = columns @ values
    slope = length_of(gradient)
    downhill = np.where(slope == 0, 0, -gradient / slope)
    corner = downhill * np.fmin(slope / np.square(downhill @ columns).sum(), radius)
    leg = (newton - corner) / length_of(newton - corner)
    along, room = corner @ leg, np.maximum(radius * radius - corner @ corner, 0)
    rest = np.where(
        room > 4 * DOUBLE_EPS * radius * radius, np.sqrt(along * along + room) - along, 0
    )
    return np.where(length_of(newton) <= radius, newton, corner + rest * leg)


@like_a_users
def root_near(equations: Equations, x: Any, values: Any) -> Root:
    """From a guess, and the values there."""
    columns = np.zeros_like(x, shape=x.shape * 2)
    length, scales, radius = _length(values), np.ones_like(x), np.zeros_like(x[0])[()]
    status = jacobians = successes = slow_steps = slow_jacobians = np.zeros_like(radius, int)[()]
    evaluations, failures, has_moved = status + 1, status, status != 0

    for _ in range(equations.most_evaluations):
        is_fresh = (jacobians == 0) | (failures == 2)
        if is_fresh:
            columns, jacobians = _columns_at(equations, x, values), jacobians + 1
            evaluations = evaluations + (0 if equations.columns else len(x))
            norms = length_of(columns, axis=1)
            scales = np.where(has_moved, np.fmax(scales, norms), np.where(norms == 0, 1, norms))
            if ~has_moved:
                radius = equations.factor * np.where((x == 0).all(), 1, _length(scales * x))[()]
        unit = unit_of(values)
        step = _dogleg(columns / scales[:, None], values / unit, radius / unit) * unit / scales
        step = np.where(length == 0, 0, step)
        size, expected = _length(scales * step), values + step @ columns
        there, evaluations = equations.values(x + step), evaluations + 1

        # The gain, and the share that it has of what the linear model has promised.
        new_length, promise = _length(there), 1 - np.square(_length(expected) / length)
        gain = np.where(new_length < length, 1 - np.square(new_length / length), -1)
        ratio = np.where(promise > 0, gain / promise, 0)
        radius = np.where(has_moved, radius, np.fmin(radius, size))[()]
        if ratio < 0.1:
            successes, failures, radius = 0 * successes, failures + 1, radius / 2
        else:
            successes, failures = successes + 1, 0 * failures
            wider = np.where((ratio >= 0.5) | (successes > 1), np.maximum(radius, 2 * size), radius)
            radius = np.where(abs(ratio - 1) <= 0.1, 2 * size, wider)[()]
        if ratio >= 1e-4:
            x, values, length, has_moved = x + step, there, new_length, ratio > 0
        slow_steps = np.where(gain >= 1e-3, 0, slow_steps + 1)[()]
        slow_jacobians = np.where(gain >= 0.1, 0, slow_jacobians + is_fresh)[()]

        extent = _length(scales * x)
        status = np.select(
            [
                (radius <= equations.xtol * extent) & (length < math.inf) | (length == 0),
                slow_steps == 10,
                slow_jacobians == 5,
                0.1 * np.maximum(0.1 * radius, size) <= DOUBLE_EPS * extent,
                evaluations >= equations.most_evaluations,
            ],
            [SOLVED, _SLOW_STEPS, _SLOW_JACOBIANS, _TOO_FINE, _TOO_LONG],
            _GOING,
        )[()]
        if status != _GOING:
            break
        columns = columns + (scales * (scales * step / size))[:, None] * ((there - expected) / size)
    return Root(x, values, status, evaluations, jacobians)
