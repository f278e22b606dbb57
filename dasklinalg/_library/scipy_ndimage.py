"""Of `scipy.ndimage`. SciPy itself gives the weights, as its response to an impulse."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.ndimage as theirs
from numpy.lib.array_utils import normalize_axis_tuple

from dasklinalg._language.constants import holds_stand_in, lifted
from dasklinalg._language.recording import refuse
from dasklinalg._language.values import implements
from dasklinalg._library.calculus import sliding_sums
from dasklinalg._library.joining import pad

#: NumPy's names for the ways to go on beyond an edge.
_MODES = {
    "reflect": "symmetric",
    "mirror": "reflect",
    "nearest": "edge",
    "wrap": "wrap",
    "constant": "constant",
}


def filtered(
    x: Any, linear: Callable[..., Any], reach: int, axis: int, mode: str, cval: Any
) -> Any:
    """Apply what ``linear`` does to a vector, if no entry acts further than the reach."""
    if mode not in _MODES:
        refuse(f"The mode {mode!r}")
    impulse = (np.arange(2 * reach + 1) == reach).astype(float)
    weights = linear(impulse, mode="constant")[::-1]
    lines = lifted(x).swapaxes(axis, -1)
    widths = [(0, 0)] * (lines.ndim - 1) + [(reach, reach)]
    padded = pad(lines, widths, _MODES[mode], constant_values=cval)
    return sliding_sums(padded, lifted(weights)).astype(lines.dtype).swapaxes(axis, -1)


@implements(theirs.gaussian_filter1d)
def _gaussian_filter1d(
    input: Any,
    sigma: float,
    axis: int = -1,
    order: int = 0,
    *,
    mode: str = "reflect",
    cval: Any = 0.0,
    truncate: float = 4.0,
    radius: Any = None,
) -> Any:
    if holds_stand_in(sigma):
        refuse("A sigma that depends on the data")
    reach = int(truncate * sigma + 0.5) if radius is None else radius
    linear = functools.partial(theirs.gaussian_filter1d, sigma=sigma, order=order, radius=reach)
    return filtered(input, linear, reach, axis, mode, cval)


@implements(theirs.gaussian_filter)
def _gaussian_filter(
    input: Any,
    sigma: Any,
    order: Any = 0,
    *,
    mode: Any = "reflect",
    cval: Any = 0.0,
    truncate: float = 4.0,
    radius: Any = None,
    axes: Any = None,
) -> Any:
    x = lifted(input).copy()
    axes = normalize_axis_tuple(range(x.ndim) if axes is None else axes, x.ndim)
    per_axis = (
        own if isinstance(own, list | tuple | np.ndarray) else [own] * len(axes)
        for own in (sigma, order, mode, radius)
    )
    for axis, width, derivative, edge, reach in zip(axes, *per_axis, strict=True):
        if holds_stand_in(width) or width > 1e-15:
            x = _gaussian_filter1d(
                x, width, axis, derivative, mode=edge, cval=cval, truncate=truncate, radius=reach
            )
    return x
