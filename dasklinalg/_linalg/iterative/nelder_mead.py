"""The simplex method of Nelder and Mead, which visits the points that SciPy's does.

Each iteration of the loop evaluates one point, whatever the move that asks for it. So the function
is compiled once, and no lane waits while another tries a move of its own.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._frontend.python.calls.functions import like_a_users

#: The first two evaluate the vertices, one by one. The others try a point in place of the worst.
_START, _SHRINK, _REFLECT, _EXPAND, _OUTSIDE, _INSIDE = range(6)


class Rules(NamedTuple):
    xatol: Any
    fatol: Any
    most_iterations: Any
    most_evaluations: Any
    #: Whether the moves depend on the number of parameters, as Gao and Han's do.
    is_adaptive: bool
    #: Both None, or both arrays.
    lower: Any
    upper: Any

    def clipped(self, x: Any) -> Any:
        return x if self.lower is None else np.clip(x, self.lower, self.upper).astype(x.dtype)


class Simplex(NamedTuple):
    #: The best first.
    vertices: Any
    values: Any
    iterations: Any
    evaluations: Any


def vertices_around(x: Any) -> Any:
    return np.where(np.eye(len(x) + 1, len(x), -1, bool), np.where(x != 0, 1.05 * x, 0.00025), x)


def _in_order(vertices: Any, values: Any) -> tuple[Any, Any]:
    order = np.argsort(values)
    return vertices[order], values[order]


def _move_after(move: Any, value: Any, values: Any, reflected: Any, has_more: Any) -> Any:
    """``_REFLECT`` begins the next iteration."""
    contraction = np.where(value < values[-1], _OUTSIDE, _INSIDE)
    has_failed = np.where(move == _OUTSIDE, ~(value <= reflected), ~(value < values[-1]))
    return np.select(
        [move <= _SHRINK, move == _REFLECT, move >= _OUTSIDE],
        [
            np.where(has_more, move, _REFLECT),
            np.where(value < values[0], _EXPAND, np.where(value < values[-2], move, contraction)),
            np.where(has_failed, _SHRINK, _REFLECT),
        ],
        _REFLECT,
    )


def _point_for(move: Any, vertices: Any, is_next: Any, rules: Rules) -> Any:
    n = len(vertices) - 1
    size = n if rules.is_adaptive else 2
    expansion, contraction, shrinkage = 1 + 2 / size, 0.75 - 1 / (2 * size), 1 - 1 / size
    reach = np.select(
        [move == _EXPAND, move == _OUTSIDE, move == _INSIDE],
        [expansion, contraction, -contraction],
        1,
    ).astype(vertices.dtype)
    beyond = (1 + reach) * (vertices[:-1].sum(axis=0) / n) - reach * vertices[-1]
    vertex = np.where(is_next[:, None], vertices, 0).sum(axis=0)
    shrunk = vertices[0] + shrinkage * (vertex - vertices[0])
    return rules.clipped(np.select([move == _START, move == _SHRINK], [vertex, shrunk], beyond))


@like_a_users
def final_simplex(f: Callable[[Any], Any], vertices: Any, rules: Rules) -> Simplex:
    if rules.lower is not None:
        # A vertex is mirrored at its bound, lest the simplex be flat from the start.
        mirrored = np.where(vertices > rules.upper, 2 * rules.upper - vertices, vertices)
        vertices = rules.clipped(mirrored.astype(vertices.dtype))
    n, rows = len(vertices) - 1, np.arange(len(vertices))
    values = np.full_like(vertices[:, 0], math.inf, np.float64)
    point, reflection, reflected = vertices[0].copy(), vertices[0].copy(), values[0]
    row = iterations = evaluations = np.zeros_like(reflected, np.int64)[()]
    move = row + _START

    for _ in range(rules.most_evaluations):
        value, evaluations = f(point), evaluations + 1
        following = _move_after(move, value, values, reflected, row < n)[()]
        is_reflection = (move == _REFLECT) | (move == _EXPAND) & (value < reflected)
        reflection = np.where(is_reflection, point, reflection)
        reflected = np.where(is_reflection, value, reflected)[()]
        is_replaced = (rows == row) & ((move <= _SHRINK) | (following == _REFLECT))
        vertices = np.where(
            is_replaced[:, None], np.where(move == _EXPAND, reflection, point), vertices
        )
        values = np.where(is_replaced, np.where(move == _EXPAND, reflected, value), values)
        if following == _REFLECT:
            (vertices, values), iterations = _in_order(vertices, values), iterations + 1
            is_small = (abs(vertices[1:] - vertices[0]) <= rules.xatol).all()
            is_level = (abs(values[1:] - values[0]) <= rules.fatol).all()
            if is_small & is_level | (iterations >= rules.most_iterations):
                break
        row = np.where(following > _SHRINK, n, np.where(following == move, row + 1, 1))[()]
        move, point = following, _point_for(following, vertices, rows == row, rules)
    return Simplex(*_in_order(vertices, values), iterations, evaluations)
