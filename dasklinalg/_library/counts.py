"""Counting how often values occur."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.arranging import full
from dasklinalg._frontend.tracers.constants import any_length, known_array, lifted
from dasklinalg._frontend.tracers.elementwise import common_type, from_parts
from dasklinalg._frontend.tracers.integers import INT64, bounds_of, checked, unchecked, widened
from dasklinalg._frontend.tracers.limits import give_up_where
from dasklinalg._frontend.tracers.ragged import (
    MOST_CAPACITY,
    aligned,
    filled,
    parts,
    ragged,
    room_for,
)
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.status import fail_where, missing_where
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._frontend.tracers.values import Value, emit
from dasklinalg._library.bisection import count_before, entries_at
from dasklinalg._library.building import evenly_spaced
from dasklinalg._library.common import check_lengths, floating, in_double_precision, number_or_array

#: Comparing a value with so many edges is as quick as working out its bin.
_MOST_COMPARED_BINS = 16


@implements(np.unique, padding=Padding.OWN)
def _unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    *,
    equal_nan: bool = True,
    sorted: bool = True,
) -> Any:
    """It always sorts, since NumPy leaves any other order open."""
    ordered = np.sort(ar.ravel())
    data, (extent,) = parts(ordered)
    differs = data[1:] != data[:-1]
    is_new = np.concatenate([[True], differs & ~np.isnan(data[:-1]) if equal_nan else differs])
    is_new = ragged(is_new[: len(data)], [extent])
    results = [ordered[is_new]]
    if return_index:
        results.append(np.argsort(ar.ravel())[is_new])
    if return_inverse:
        values, extents = parts(ar)
        places = ragged(count_before(results[0], values), extents)
        if not equal_nan:
            earlier = (np.isnan(ar).cumsum() - 1).reshape(ar.shape)
            places = np.where(np.isnan(ar), places + earlier, places)
        results.append(places)
    if return_counts:
        results.append(np.diff(np.flatnonzero(is_new), append=ordered.size))
    return tuple(results) if len(results) > 1 else results[0]


def bin_totals(places: Any, weights: Any, count: int) -> Any:
    """For each of so many bins, how often it is among the places, or the sum of its weights."""
    if weights is None:
        weights = lifted(1, INT64)
    else:
        check_lengths(weights.shape, places.shape, "there must be a weight for each value")
    (data, terms), extents = aligned([any_length(places), weights])
    data, (terms,) = filled(ragged(data, extents), -1), widened([terms])

    def summed(terms: Any) -> Any:
        if not (count and data.size):
            return full((count,), 0, terms.dtype)
        inputs: list[Any] = [np.broadcast_to(terms, data.shape), data]
        return emit("scatter_add", inputs, (count,), terms.dtype)

    if terms.dtype.kind in "biu":
        return checked(summed(terms.astype(INT64)), summed, [terms])
    if terms.dtype.kind == "f":
        return summed(terms.astype(float)).astype(terms.dtype)
    return from_parts(*(summed(x.astype(float)) for x in (terms.real, terms.imag))).astype(
        terms.dtype
    )


@implements(np.bincount, padding=Padding.OWN)
def _bincount(x: Any, weights: Any = None, minlength: Any = 0) -> Any:
    x = np.zeros(0, int) if isinstance(x, list | tuple) and not x else known_array(x)
    is_chosen = isinstance(minlength, Value)
    x, minlength = (any_length(x), minlength) if is_chosen else (x, operator.index(minlength))
    if x.ndim != 1:
        raise ValueError("np.bincount takes a vector")
    fail_where(minlength < 0, ValueError, "minlength must not be negative")
    if x.dtype.kind not in "biu":
        raise TypeError("np.bincount takes integers")
    x = x.astype(INT64)
    fail_where((x < 0).any(), ValueError, "np.bincount takes no negative numbers")
    length = x.max(initial=-1) + 1
    if isinstance(x, np.ndarray):
        length = max(int(length), minlength)
    elif is_chosen or minlength:
        # Those who give it want that shape.
        give_up_where(length > minlength, "np.bincount would need more bins than minlength")
        length = minlength
    elif bounds_of(length)[1] > MOST_CAPACITY:
        refuse("Labels that have no bound", "Give the number of bins as minlength.")
    (count,), extents = room_for(length)
    totals = bin_totals(x, None if weights is None else in_double_precision(weights), count)
    return ragged(totals, extents)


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


def _among_even_edges(values: Any, edges: Any) -> Any:
    """As in NumPy, a quotient gives the bin, or by rounding one beside it. Then the edges tell."""
    count, low, high = len(edges) - 1, edges[0].astype(float), edges[-1].astype(float)
    guess: Any = (values.astype(float) - low) / (high - low) * count
    guess = np.where(guess > 0, np.where(guess < count - 1, guess, count - 1), 0)
    places = emit("astype", [lifted(guess, float)], values.shape, np.dtype(np.int32))
    further = unchecked("add", places, 1)
    is_above = (values >= entries_at(edges, further)) & (further < count)
    places = unchecked("subtract", places, values < entries_at(edges, places))
    return np.where(is_above, further, places)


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
    fail_where((edges[:-1] > edges[1:]).any(), ValueError, "the edges of the bins must increase")
    (values, extents), count = parts(x), max(len(edges) - 1, 0)
    if bins.ndim or count <= _MOST_COMPARED_BINS:
        places = unchecked("subtract", count_before(edges[:-1], values, operator.le), 1)
    else:
        places = _among_even_edges(values, edges)
    # The last bin has both its edges.
    places = ragged(np.where(values <= edges[-1:], places, -1), extents) if count else x
    counts = bin_totals(places, None if weights is None else any_length(weights).ravel(), count)
    if density:
        counts = counts / np.diff(edges).astype(float) / counts.sum()
    return counts, edges
