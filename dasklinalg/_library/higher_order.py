"""The functions that call one of the user's."""

from __future__ import annotations

from typing import Any

import numpy as np

from dasklinalg._frontend.python.calls.routing import call
from dasklinalg._frontend.tracers.constants import any_length, holds_tracer
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.trace import refuse


@implements(np.apply_along_axis, padding=Padding.OWN)
def _apply_along_axis(func1d: Any, axis: int, arr: Any, *args: Any, **kwargs: Any) -> Any:
    lines = np.moveaxis(any_length(arr), axis, -1)
    if holds_tracer(leading := lines.shape[:-1]):
        refuse("A number of lines that depends on the data", "Write a loop over them.")

    def results(part: Any) -> Any:
        if part.ndim == 1:
            return any_length(call(func1d, part, *args, **kwargs)).copy()
        found = [results(row) for row in part]
        return np.stack([x.astype(found[0].dtype) for x in found])

    stack, first = results(lines), axis % lines.ndim
    own_axes = range(len(leading), stack.ndim)
    return np.moveaxis(stack, own_axes, range(first, first + len(own_axes)))


@implements(np.piecewise, padding=Padding.OWN, takes_sequences=True)
def _piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **kwargs: Any) -> Any:
    x = any_length(x)
    points, conditions = np.atleast_1d(x), any_length(condlist).astype(bool)
    if conditions.ndim == x.ndim:
        conditions = conditions[None]
    if not x.ndim:
        conditions = conditions[:, None]
    if len(funclist) == len(conditions) + 1:
        conditions = np.concatenate([conditions, ~conditions.any(0, keepdims=True)])
    result = np.zeros_like(points)
    for condition, piece in zip(conditions, funclist, strict=True):
        is_function = callable(piece)
        result[condition] = (
            call(piece, points[condition], *args, **kwargs) if is_function else piece
        )
    return result if x.ndim else result[0]
