"""Counting how often values occur."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.constants import any_length, known_array, lifted
from dasklinalg._frontend.tracers.elementwise import common_type
from dasklinalg._frontend.tracers.integers import INT64, bounds_of
from dasklinalg._frontend.tracers.limits import give_up_where
from dasklinalg._frontend.tracers.ragged import MOST_CAPACITY, counting, parts, ragged
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.status import fail_where, missing_where
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._library.bisection import count_before
from dasklinalg._library.building import evenly_spaced
from dasklinalg._library.common import check_lengths, floating, in_double_precision, number_or_array


@implements(np.unique, padding=Padding.OWN)
def _unique(
    ar: Any, return_index: bool = False, return_inverse: bool = False, return_counts: bool = False
) -> Any:
    ordered = np.sort(ar.ravel())
    data, (extent,) = parts(ordered)
    # All NaNs count as one value.
    is_new = np.concatenate([[True], (data[1:] != data[:-1]) & ~np.isnan(data[:-1])])
    is_new = is_new[: len(data)]
    is_new = ragged(is_new, [extent])
    results = [ordered[is_new]]
    if return_index:
        results.append(np.argsort(ar.ravel())[is_new])
    if return_inverse:
        values, extents = parts(ar)
        results.append(ragged(count_before(results[0], values), extents))
    if return_counts:
        results.append(np.diff(np.flatnonzero(is_new), append=ordered.size))
    return tuple(results) if len(results) > 1 else results[0]


def _totals(is_in: Any, weights: Any) -> Any:
    """From a row of truth values per bin."""
    if weights is None:
        return is_in.sum(1)
    check_lengths(weights.shape, is_in.shape[1:], "there must be a weight for each value")
    return np.where(is_in, weights, 0).sum(1)


@implements(np.bincount, padding=Padding.OWN)
def _bincount(x: Any, weights: Any = None, minlength: int = 0) -> Any:
    x = np.zeros(0, int) if isinstance(x, list | tuple) and not x else known_array(x)
    minlength = operator.index(minlength)
    if x.ndim != 1 or minlength < 0:
        raise ValueError("np.bincount takes a vector, and a minlength that is not negative")
    if x.dtype.kind not in "biu":
        raise TypeError("np.bincount takes integers")
    x = x.astype(INT64)
    fail_where((x < 0).any(), ValueError, "np.bincount takes no negative numbers")
    length = x.max(initial=-1) + 1
    if isinstance(x, np.ndarray):
        length = max(int(length), minlength)
    elif minlength:
        # Those who give it want that shape.
        give_up_where(length > minlength, "np.bincount would need more bins than minlength")
        length = minlength
    elif bounds_of(length)[1] > MOST_CAPACITY:
        refuse("Labels that have no bound", "Give the number of bins as minlength.")
    is_in = any_length(counting(length))[:, None] == x
    return _totals(is_in, None if weights is None else in_double_precision(weights))


def _even_edges(x: Any, count: int, ends: Any) -> Any:
    if count < 1:
        raise ValueError("the number of bins must be positive")
    if ends is None:
        is_empty = x.size == 0
        ends = [
            np.where(is_empty, 0, x.min(initial=math.inf)),
            np.where(is_empty, 1, x.max(initial=-math.inf)),
        ]
    dtype = common_type(x, *map(number_or_array, ends))
    low, high = (lifted(end, dtype) for end in ends)
    fail_where(low > high, ValueError, "the range of a histogram must be in order")
    is_finite = np.isfinite(low) & np.isfinite(high)
    missing_where(~is_finite, ValueError, "the range of a histogram must be finite")
    margin = (low == high).astype(dtype) / 2
    edges = evenly_spaced(low - margin, high + margin, count + 1)
    fail_where((edges[:-1] >= edges[1:]).any(), ValueError, "too many bins for the range")
    return edges


@implements(np.histogram, padding=Padding.OWN, takes_sequences=True)
def _histogram(
    a: Any, bins: Any = 10, range: Any = None, density: bool = False, weights: Any = None
) -> Any:
    if isinstance(bins, str):
        refuse("A rule for the number of bins", "Give their number or their edges.")
    if weights is not None:
        check_lengths(np.shape(weights), np.shape(a), "weights should have the same shape as a")
    x, bins = floating(a).ravel(), known_array(bins)
    edges = lifted(bins) if bins.ndim else _even_edges(x, operator.index(bins), range)
    lows, highs = edges[:-1, None], edges[1:, None]
    fail_where((lows > highs).any(), ValueError, "the edges of the bins must increase")
    is_last = np.arange(len(lows))[:, None] == len(lows) - 1
    is_in = (x >= lows) & ((x < highs) | is_last & (x == highs))
    counts = _totals(is_in, None if weights is None else any_length(weights).ravel())
    if density:
        counts = counts / np.diff(edges).astype(float) / counts.sum()
    return counts, edges
