"""Of the package bottleneck, which is written in C. Its moving windows are callbacks."""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass
from typing import Any

import bottleneck as theirs
import numpy as np

from dasklinalg._frontend.tracers.arranging import with_axis
from dasklinalg._frontend.tracers.constants import any_length, holds_tracer
from dasklinalg._frontend.tracers.ragged import filled, packed, parts, ragged
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.status import fail_where, missing_where
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._frontend.tracers.unknown_ufuncs import call_ufunc
from dasklinalg._library.common import floating
from dasklinalg._library.ranking import ranks_of


def _reduced(function: Any, reduce: Any, a: Any, axis: Any = None) -> Any:
    """An example checks the axis, and tells the dtype. A single result is one of Python's."""
    a = any_length(a)
    example = function(np.ones((1,) * a.ndim, a.dtype), axis)
    result = any_length(reduce(a, axis))
    if type(example) in (bool, int, float):
        return result.astype(type(example))[()].as_python()
    # Where bottleneck's sum of int32 would wrap around, ours stays wide.
    return result.astype(example.dtype) if result.dtype.kind in "fc" else result


def _spread(function: Any, reduce: Any, a: Any, axis: Any = None, ddof: Any = 0) -> Any:
    """As a real, an integer has no variance either where too few entries are left."""
    return _reduced(function, lambda a, axis: reduce(floating(a), axis, ddof=ddof), a, axis)


def _place_of(extreme: Any, a: Any, axis: Any) -> Any:
    """Unlike in NumPy, NaN does not tie with an infinite extreme."""
    is_extreme = a == extreme(a, axis, keepdims=True)
    missing_where(~is_extreme.any(axis).all(), ValueError, "All-NaN slice encountered")
    return is_extreme.argmax(axis)


for _name, _reduce in {
    **{x: getattr(np, x) for x in ("nansum", "nanmean", "nanmin", "nanmax", "median", "nanmedian")},
    "nanargmin": functools.partial(_place_of, np.nanmin),
    "nanargmax": functools.partial(_place_of, np.nanmax),
    "ss": lambda a, axis: (a * a).sum(axis),
    "anynan": lambda a, axis: np.isnan(a).any(axis),
    "allnan": lambda a, axis: np.isnan(a).all(axis),
}.items():
    _function = getattr(theirs, _name)
    implements(_function, padding=Padding.OWN)(functools.partial(_reduced, _function, _reduce))
for _function, _reduce in (theirs.nanvar, np.nanvar), (theirs.nanstd, np.nanstd):
    implements(_function, padding=Padding.OWN)(functools.partial(_spread, _function, _reduce))


@implements(theirs.rankdata, padding=Padding.OWN)
def _rankdata(a: Any, axis: Any = None) -> Any:
    a, axis = with_axis(any_length(a), axis)
    # Once it is packed, a selection has its NaN ranked before its padding.
    return ranks_of(packed(a, axis).swapaxes(axis, -1), "average").swapaxes(axis, -1).copy()


@implements(theirs.nanrankdata, padding=Padding.OWN)
def _nanrankdata(a: Any, axis: Any = None) -> Any:
    a, axis = with_axis(any_length(a), axis)
    ranks = ranks_of(a.swapaxes(axis, -1), "average").swapaxes(axis, -1)
    return np.where(np.isnan(a), math.nan, ranks)


@dataclass(frozen=True)
class _OnLines:
    """A function with its options, as a generalized ufunc."""

    __self__: Any
    options: tuple[Any, ...]
    __name__ = "__call__"
    signature = "(n)->(n)"

    def __call__(self, lines: np.ndarray) -> Any:
        return self.__self__(lines, *self.options)


def _looking_back(function: Any, a: Any, axis: int, *options: Any) -> Any:
    """No entry depends on later ones, so padding behind a selection does no harm."""
    if holds_tracer(options):
        refuse("A window that depends on the data", "Write a loop over slices.")
    lines = packed(np.moveaxis(any_length(a), axis, -1), np.ndim(a) - 1)
    found = call_ufunc(_OnLines(function, options), [filled(lines, 0)])
    return np.moveaxis(ragged(found, parts(lines)[1]), -1, axis).copy()


def _moving(
    function: Any, a: Any, window: int, min_count: Any = None, axis: int = -1, ddof: Any = None
) -> Any:
    fail_where(window > np.shape(a)[axis], ValueError, "the window is longer than the series")
    options = window, min_count, -1
    return _looking_back(function, a, axis, *options, *([] if ddof is None else [ddof]))


for _name in "sum", "mean", "var", "std", "min", "max", "argmin", "argmax", "median", "rank":
    _function = getattr(theirs, f"move_{_name}")
    implements(_function, padding=Padding.OWN)(functools.partial(_moving, _function))


@implements(theirs.push, padding=Padding.OWN)
def _push(a: Any, n: Any = None, axis: int = -1) -> Any:
    return _looking_back(theirs.push, a, axis, n)
