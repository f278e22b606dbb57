"""What the families share."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from dasklinalg._language.constants import WEAK_TYPES, any_length
from dasklinalg._language.dispatch import TAKE_SEQUENCES
from dasklinalg._language.ragged import for_ragged
from dasklinalg._language.recording import refuse
from dasklinalg._language.values import implements

_Function = TypeVar("_Function", bound=Callable[..., Any])


def for_any_length(
    *functions: Any, takes_sequences: bool = False
) -> Callable[[_Function], _Function]:
    """`implements`, for code that also works where lengths depend on the data."""
    TAKE_SEQUENCES.update(functions if takes_sequences else ())
    return lambda implementation: for_ragged(*functions)(implements(*functions)(implementation))


def floating(x: Any) -> Any:
    x = any_length(x)
    return x if x.dtype.kind in "fc" else x.astype(np.float64)


def number_or_array(x: Any) -> Any:
    """One of Python's numbers stays, so that it takes the dtype of what it meets."""
    return x if type(x) in WEAK_TYPES else any_length(x)


def cut(x: Any, axis: int, start: Any = None, stop: Any = None, step: Any = None) -> Any:
    return x[(*[slice(None)] * normalize_axis_index(axis, x.ndim), slice(start, stop, step))]


def on_axis(vector: Any, axis: int, ndim: int) -> Any:
    """To broadcast along that axis of so many."""
    return vector[(slice(None), *[None] * (ndim - 1 - normalize_axis_index(axis, ndim)))]


def refuse_options(**options: Any) -> None:
    """Those that are true, which the caller has given and we lack."""
    for name, is_given in options.items():
        if is_given:
            refuse(f"The option {name}")
