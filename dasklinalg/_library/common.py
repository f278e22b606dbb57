"""What the families share."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from dasklinalg._frontend.tracers.constants import WEAK_TYPES, any_length
from dasklinalg._frontend.tracers.ragged import parts, ragged, validity
from dasklinalg._frontend.tracers.reductions import centered
from dasklinalg._frontend.tracers.status import fail_where


@functools.cache
def is_rejected(function: Callable[..., Any], *arguments: Any) -> bool:
    """Whether the call raises ValueError, where releases of NumPy or SciPy differ in that."""
    try:
        with np.errstate(all="ignore"):
            function(*arguments)
    except ValueError:
        return True
    return False


def private(module: Any, path: str) -> list[Any]:
    """The function for `implements`, or none if this release lacks it and has its own way."""
    try:
        return [operator.attrgetter(path)(module)]
    except AttributeError:
        return []


def floating(x: Any) -> Any:
    x = any_length(x)
    return x if x.dtype.kind in "fc" else x.astype(np.float64)


def number_or_array(x: Any) -> Any:
    """One of Python's numbers stays, so that it takes the dtype of what it meets."""
    return x if type(x) in WEAK_TYPES else any_length(x)


def in_double_precision(x: Any) -> Any:
    x = any_length(x)
    return x.astype(np.result_type(x.dtype, np.float64))


def deviations(x: Any, axis: int) -> Any:
    """`centered`, for any length."""
    data, extents = parts(x)
    valid = validity(extents, [axis])
    return ragged(centered(data, axis, True if valid is None else valid), extents)


def with_ndim(x: Any, ndim: int) -> Any:
    """With leading axes of length 1, if it has fewer than so many."""
    x = any_length(x)
    return x[(None,) * (ndim - x.ndim)] if x.ndim < ndim else x


def indexed(x: Any, axis: int, key: Any) -> Any:
    return x[(*[slice(None)] * normalize_axis_index(axis, x.ndim), key)]


def cut(x: Any, axis: int, start: Any = None, stop: Any = None) -> Any:
    return indexed(x, axis, slice(start, stop))


def on_axis(vector: Any, axis: int, ndim: int) -> Any:
    """To broadcast along that axis of so many."""
    axis = normalize_axis_index(axis, ndim)
    return vector[tuple(slice(None) if i == axis else None for i in range(ndim))]


def check_lengths(
    lengths: Sequence[Any], others: Sequence[Any], text: str, error: type[Exception] = ValueError
) -> None:
    """For lengths that must be equal, where broadcasting would let a 1 pass."""
    if len(lengths) != len(others):
        raise error(text)
    for length, other in zip(lengths, others, strict=True):
        fail_where(length != other, error, text)
