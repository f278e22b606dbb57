"""Ranks, ties and inversions along the last axis, from one stable sort."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dasklinalg._frontend.tracers.arranging import broadcast_to, full
from dasklinalg._frontend.tracers.constants import converted, lifted, literal, positions
from dasklinalg._frontend.tracers.integers import INT64, unchecked
from dasklinalg._frontend.tracers.loops import for_each
from dasklinalg._frontend.tracers.padding import sorted_last
from dasklinalg._frontend.tracers.parts import Part
from dasklinalg._frontend.tracers.ragged import filled, packed, parts, ragged, resized
from dasklinalg._frontend.tracers.values import emit
from dasklinalg._ir.graph import Reach

#: Comparing each entry with the next 31 takes about as long as one round of a radix sort.
_COMPARED_BITS = 5


def padded_last(x: Any) -> Any:
    """The data, which a stable sort puts before their padding, unless they are NaN."""
    x = x if x.dtype.kind in "fc" else packed(x, x.ndim - 1)
    data = filled(x, sorted_last(x.dtype))
    # A line without entries still gets one, since no step takes an empty one.
    return resized(data, x.ndim - 1, max(data.shape[-1], 1))


def permuted(order: Any) -> Part:
    """The entries of each line in that order."""
    leading = range(order.ndim - 1)
    reaches = (*(Reach(0, 1, axis) for axis in leading), Reach(0))
    return Part(order.shape, reaches, (*(None for _ in leading), order))


def starts_of_runs(ordered: Any, count: Any) -> Any:
    """Which entries of sorted lines differ from the one before. All padding does."""
    places = positions(ordered.shape[-1], INT64)
    earlier = ordered[..., np.maximum(unchecked("subtract", places, 1), 0)]
    return (ordered != earlier) | (places == 0) | (places >= count)


def _at_starts(values: Any, is_start: Any) -> Any:
    """For each entry, the value at the start of its run."""
    values = np.broadcast_to(values, is_start.shape)
    return emit("fill_forward", [values, is_start], values.shape, values.dtype)


def ranks_of(x: Any, method: str) -> Any:
    """From 1, as doubles. NaN ranks last, and ties with nothing."""
    x = x if x.dtype.kind in "fc" else packed(x, x.ndim - 1)
    (data, extents), padded = parts(x), padded_last(x)
    order = permuted(np.argsort(padded))
    is_first = starts_of_runs(order.taken_from(padded), x.shape[-1])
    ranks = positions(padded.shape[-1], float) + 1
    if method == "dense":
        ranks = is_first.astype(float).cumsum(-1)
    elif method != "ordinal":
        least = _at_starts(ranks, is_first)
        is_last = np.roll(is_first, -1, -1)
        greatest = _at_starts(ranks[::-1], is_last[..., ::-1])[..., ::-1]
        ranks = {"min": least, "max": greatest, "average": (least + greatest) / 2}[method]
    ranks = order.put_into(full(order.shape, 0, float), broadcast_to(ranks, order.shape), None)
    return ragged(resized(ranks, x.ndim - 1, data.shape[-1]), extents)


class Ties(NamedTuple):
    """Sums over the groups of equal entries of a vector, each of which has ``t`` of them."""

    #: Of ``t - 1``, of ``t (t - 1) / 2``, and of ``t (t - 1) (t - 2)``.
    repeats: Any
    pairs: Any
    triples: Any

    @classmethod
    def of_runs(cls, is_start: Any) -> Ties:
        places = positions(len(is_start), float)
        earlier = places - _at_starts(places, is_start)
        return cls(np.sign(earlier).sum(), earlier.sum(), 3 * (earlier * (earlier - 1)).sum())

    @classmethod
    def of(cls, x: Any) -> Ties:
        return cls.of_runs(starts_of_runs(np.sort(padded_last(x)), x.size))


def following(vector: Any, count: int) -> Any:
    """For each entry but the last so many, a column of the next so many."""
    lags = positions(count, INT64)[:, None]
    return Part((count, len(vector) - count), (Reach(1, 1, 1),), (lags,)).taken_from(vector)


def inversions(permutation: Any) -> Any:
    """How many pairs of a permutation are out of order, in n log n steps.

    A stable radix sort, from the highest bit down, moves an entry with a 0 in that bit ahead of
    just those entries that are greater from that bit on. The last bits are left to comparisons.
    """
    length = len(permutation)
    levels, places = (length - 1).bit_length(), positions(length, INT64)

    def split(level: Any, entries: Any, total: Any) -> Any:
        half = unchecked("left_shift", 1, unchecked("subtract", levels - 1, level))
        is_high = unchecked("bitwise_and", entries, half) != 0
        # Those that agree in the higher bits lie together, and half of each such group is high.
        start = unchecked("bitwise_and", places, unchecked("multiply", half, -2))
        so_far = emit("cumsum", [is_high.astype(np.int32)], (length,), np.int32)
        ahead = unchecked("subtract", so_far, unchecked("right_shift", start, 1))
        passed = np.where(is_high, literal(0, INT64), ahead)
        high = unchecked("add", unchecked("add", start, unchecked("subtract", half, 1)), ahead)
        new = np.where(is_high, high, unchecked("subtract", places, ahead))
        entries = permuted(new).put_into(np.zeros_like(entries), entries, None)
        return entries, unchecked("add", total, emit("sum", [passed], (), INT64, 1))

    entries, total = converted(permutation, np.int32), lifted(0, INT64)
    if levels > _COMPARED_BITS:
        entries, total = for_each(levels - _COMPARED_BITS, split, [entries, total])
    reach = min(length, (1 << _COMPARED_BITS) - 1)
    later = following(np.concatenate([entries, np.full(reach, length, np.int32)]), reach)
    return total.astype(float) + (later < entries).T.sum()
