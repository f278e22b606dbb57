"""`argsort` in the plain loop, which keeps equal values in their order, as a kernel does."""

from __future__ import annotations

from typing import Any

import numpy as np

from dasklinalg._codegen.arrays.sorting import argsort


def stable_argsort(
    a: Any, axis: Any = -1, kind: Any = None, order: Any = None, *, stable: Any = None, **rest: Any
) -> Any:
    if kind is not None or stable is not None:
        np.argsort([], kind=kind, stable=stable)  # It checks these two.
    if type(a) is not np.ndarray:
        return np.argsort(a, axis, "stable", order, **rest)
    if a.ndim and axis in (-1, a.ndim - 1) and order is None and not rest:
        return argsort(np, a)
    return a.argsort(axis, "stable", order, **rest)
