"""`argsort` in the plain loop, which keeps equal values in their order, as a kernel does."""

from __future__ import annotations

from typing import Any

import numpy as np

#: Up to this length, to sort stably takes less time than to look for ties.
_SHORT = 400


def stable_argsort(
    a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None, **rest: Any
) -> Any:
    if kind is not None or stable is not None:
        np.argsort([], kind=kind, stable=stable)  # It checks these two.
    if type(a) is not np.ndarray:
        return np.argsort(a, axis, "stable", order, **rest)
    if a.ndim == 1 and len(a) > _SHORT and a.dtype.kind == "f":
        # NumPy's default is several times as fast as its stable sort.
        return _with_ties_in_order(a, a.argsort(axis, None, order, **rest))
    return a.argsort(axis, "stable", order, **rest)


def _with_ties_in_order(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    ordered = values[places]
    starts_a_run = ordered[1:] != ordered[:-1]
    if np.isnan(ordered[-1]):  # They come last, and are one run.
        starts_a_run &= ~np.isnan(ordered[:-1])
    if starts_a_run.all():
        return places
    # These keep the runs apart, so that one sort of integers orders the places within each.
    offsets = starts_a_run.cumsum()
    offsets *= len(places)
    places[1:] += offsets
    places.sort()
    places[1:] -= offsets
    return places
