"""``np.r_`` and ``np.c_``."""

from __future__ import annotations

from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.constants import any_length, holds_tracer
from dasklinalg._frontend.tracers.dispatch import apply
from dasklinalg._frontend.tracers.elementwise import common_type
from dasklinalg._frontend.tracers.registry import implements
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._library.common import number_or_array, with_ndim


def _range(key: slice) -> Any:
    start, step = 0 if key.start is None else key.start, 1 if key.step is None else key.step
    if not holds_tracer(key):
        return any_length(np.r_[key])
    if np.iscomplexobj(step):
        return apply(np.linspace, (start, key.stop, int(abs(step))), {})
    return any_length(apply(np.arange, (start, key.stop, step), {}))


def _with_own_axes_at(first: int, x: Any, ndim: int) -> Any:
    """With so many axes, of which those that it has begin at the first. -1 puts them last."""
    added = ndim - x.ndim
    if added <= 0:
        return x
    axes, first = list(range(ndim)), first + added + 1 if first < 0 else first
    return with_ndim(x, ndim).transpose(axes[:first] + axes[added:] + axes[first:added])


@implements(type(np.r_).__getitem__)
def _joined(concatenator: Any, key: Any) -> Any:
    pieces = list(key) if isinstance(key, tuple) else [key]
    settings = [concatenator.axis, concatenator.ndmin, concatenator.trans1d]
    if isinstance(pieces[0], str):
        if (directive := pieces.pop(0)) in ("r", "c"):
            refuse(
                f"The directive {directive!r}, which makes an np.matrix,", "Use '0,2' or '0,2,0'."
            )
        given = directive.split(",")
        given = given if len(given) <= 3 else given[:2]
        settings[: len(given)] = map(int, given)
    if any(isinstance(piece, str) for piece in pieces):
        raise ValueError("special directives must be the first entry.")
    axis, ndim, first = settings
    items = [_range(x) if isinstance(x, slice) else number_or_array(x) for x in pieces]
    # Python's numbers take the dtype of the arrays.
    dtype = common_type(*items)
    arrays = [_with_own_axes_at(first, any_length(x), ndim) for x in items]
    for x in items:
        if type(x) is int:
            np.array(x, dtype)  # It raises for one that does not fit.
    return np.concatenate([x.astype(dtype) for x in arrays], axis)
