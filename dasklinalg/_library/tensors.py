"""Products over chosen axes."""

from __future__ import annotations

import string
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from dasklinalg._frontend.tracers.constants import any_length
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._library.common import check_lengths


@implements(np.tensordot, np.linalg.tensordot, padding=Padding.OWN)
def _tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = any_length(a), any_length(b)
    of_a, of_b = (range(-axes, 0), range(axes)) if isinstance(axes, int | np.integer) else axes
    of_a, of_b = normalize_axis_tuple(of_a, a.ndim), normalize_axis_tuple(of_b, b.ndim)
    check_lengths([a.shape[i] for i in of_a], [b.shape[i] for i in of_b], "shape-mismatch for sum")
    left, right = string.ascii_uppercase[: a.ndim], list(string.ascii_lowercase[: b.ndim])
    for i, j in zip(of_a, of_b, strict=True):
        right[j] = left[i]
    # The output has the letters that come once, in the order of their codes: capitals first.
    return np.einsum(f"{left},{''.join(right)}", a, b)


@implements(np.inner, padding=Padding.OWN)
def _inner(a: Any, b: Any) -> Any:
    return _tensordot(a, b, (-1, -1) if np.ndim(a) and np.ndim(b) else 0)


@implements(np.linalg.outer, padding=Padding.OWN)
def _outer(x1: Any, x2: Any) -> Any:
    if np.ndim(x1) != 1 or np.ndim(x2) != 1:
        raise ValueError("np.linalg.outer takes vectors")
    return np.outer(x1, x2)


@implements(np.linalg.cross, padding=Padding.OWN)
def _cross(x1: Any, x2: Any, *, axis: int = -1) -> Any:
    a, b = (np.moveaxis(any_length(x), axis, -1) for x in (x1, x2))
    check_lengths([a.shape[-1], b.shape[-1]], [3, 3], "np.linalg.cross takes vectors of length 3")
    return np.moveaxis(np.cross(a, b), -1, axis)


@implements(np.vdot, padding=Padding.OWN)
def _vdot(a: Any, b: Any) -> Any:
    return any_length(a).ravel().conj() @ any_length(b).ravel()
