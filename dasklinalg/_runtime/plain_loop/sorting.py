"""`argsort` in the plain loop, which keeps equal values in their order, as a kernel does."""

from __future__ import annotations

from typing import Any

import numpy as np

#: Up to this length, to sort stably takes less time than to look for ties.
_SHORT = 256


def stable_argsort(
    a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None, **rest: Any
) -> Any:
    if kind is not None or stable is not None:
        np.argsort([], kind=kind, stable=stable)  # It checks these two.
    if type(a) is not np.ndarray:
        return np.argsort(a, axis, "stable", order, **rest)
    if a.ndim == 1 and len(a) > _SHORT and a.dtype.kind == "f":
        # NumPy's default is several times as fast, and without ties there is only one order.
        places = a.argsort(axis, None, order, **rest)
        ordered = a[places]
        if (ordered[:-1] < ordered[1:]).all():
            return places
    return a.argsort(axis, "stable", order, **rest)
