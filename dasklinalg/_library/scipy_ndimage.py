"""Of `scipy.ndimage`. SciPy itself gives the weights."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy.ndimage as theirs

from dasklinalg._frontend.tracers.arranging import axes_of
from dasklinalg._frontend.tracers.constants import holds_tracer, lifted
from dasklinalg._frontend.tracers.registry import implements
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._library.convolution import sliding_sums

#: NumPy's names for the ways to go on beyond an edge.
_MODES: dict[str, Any] = {
    "reflect": "symmetric",
    "mirror": "reflect",
    "nearest": "edge",
    "wrap": "wrap",
    "constant": "constant",
    "grid-mirror": "symmetric",
    "grid-wrap": "wrap",
    "grid-constant": "constant",
}


def filtered(x: Any, weights: Any, axis: int, mode: str, cval: Any) -> Any:
    """Sums of each entry's neighbours, of which an even count has one more ahead than behind."""
    if mode not in _MODES:
        refuse(f"The mode {mode!r}", f"Give one of {list(_MODES)}.")
    lines = lifted(x).swapaxes(axis, -1)
    if not lines.size:
        return lifted(x).copy()
    widths = [(0, 0)] * (lines.ndim - 1) + [((len(weights) - 1) // 2, len(weights) // 2)]
    padded = np.pad(
        lines, widths, _MODES[mode], constant_values=cval if _MODES[mode] == "constant" else None
    )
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
    if holds_tracer(sigma):
        refuse("A sigma that depends on the data", "Compute the weights, and use np.convolve.")
    if lifted(input).dtype.kind not in "fc":
        # SciPy cuts each sum off, so its last bit would decide between two integers.
        refuse("An array of integers", "Convert it with astype(float).")
    reach = int(truncate * sigma + 0.5) if radius is None else radius
    impulse = (np.arange(2 * reach + 1) == reach).astype(float)
    response = theirs.gaussian_filter1d(impulse, sigma, order=order, mode="constant", radius=reach)
    return filtered(input, response[::-1], axis, mode, cval)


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
    axes = axes_of(x, axes)
    per_axis = (
        own if isinstance(own, list | tuple | np.ndarray) else [own] * len(axes)
        for own in (sigma, order, mode, radius)
    )
    for axis, width, derivative, edge, reach in zip(axes, *per_axis, strict=True):
        if holds_tracer(width) or width > 1e-15:
            x = _gaussian_filter1d(
                x, width, axis, derivative, mode=edge, cval=cval, truncate=truncate, radius=reach
            )
    return x
