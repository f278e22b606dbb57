"""Medians, quantiles and partitions. Short lines are sorted, and long ones are not."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.arranging import axes_of, with_axis
from dasklinalg._frontend.tracers.constants import (
    any_length,
    converted,
    holds_tracer,
    known_array,
    lifted,
)
from dasklinalg._frontend.tracers.elementwise import common_type
from dasklinalg._frontend.tracers.integers import INT64, assume
from dasklinalg._frontend.tracers.padding import sorted_last
from dasklinalg._frontend.tracers.parts import Part
from dasklinalg._frontend.tracers.ragged import filled, parts, ragged, resized
from dasklinalg._frontend.tracers.reductions import along_lines
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.status import fail_where, missing_where
from dasklinalg._frontend.tracers.values import Value, emit
from dasklinalg._ir.graph import Reach
from dasklinalg._library.common import floating, number_or_array

#: The methods that choose an entry: its rank, from the share and the count.
_CHOICES: dict[str, Callable[[Any, Any], Any]] = {
    "lower": lambda q, n: np.floor(q * (n - 1)),
    "higher": lambda q, n: np.ceil(q * (n - 1)),
    "nearest": lambda q, n: np.rint(q * (n - 1)),
    "inverted_cdf": lambda q, n: np.maximum(np.ceil(q * n) - 1, 0),
    "closest_observation": lambda q, n: np.maximum(np.rint(q * n) - 1, 0),
}
#: Hyndman and Fan's alpha and beta, for the methods that interpolate otherwise than by default.
_PLOTTING_POSITIONS = {
    "interpolated_inverted_cdf": (0, 1),
    "hazen": (1 / 2, 1 / 2),
    "weibull": (0, 0),
    "median_unbiased": (1 / 3, 1 / 3),
    "normal_unbiased": (3 / 8, 3 / 8),
}
#: These need only the entries on either side of the default's place, which a selection gives.
_NEAR_DEFAULT = ("linear", "midpoint", "lower", "higher", "nearest")
#: For each quantile that is wanted, a line must be this long for selection to beat a sort.
_LENGTH_PER_SHARE = 400
_MOST_SHARES = 5
#: Beyond this length, NumPy's partition beats a sort in the lanes.
_LONGEST_SORTED_PARTITION = 256


class _Ordered:
    """The lines of an array by rank, with NaN and the places that do not count last."""

    def __init__(self, a: Any, axis: Any, skips_nan: bool, shares: Any) -> None:
        """Only the ranks on either side of these shares of the count may be asked for."""
        self._axes = axes = axes_of(a, axis)
        kept = [i for i in range(a.ndim) if i not in axes]
        data = filled(a, sorted_last(a.dtype), axes).transpose([*kept, *axes])
        lines = data.reshape(*data.shape[: len(kept)], math.prod(data.shape[len(kept) :]))
        self._extents = [parts(a)[1][i] for i in kept]
        self.ndim = len(kept)
        self.count = math.prod(a.shape[i] for i in axes)
        self._selected = None
        if _pays_to_select(lines, shares):
            *self._selected, numbers = _selected(lines, lifted(shares, float))
            has_nan = numbers < self.count
        else:
            # A line without entries still gives one, which is never used.
            self._lines = np.sort(resized(lines, len(kept), max(lines.shape[-1], 1)))
            numbers = (~np.isnan(data)).sum(tuple(range(len(kept), a.ndim)))
            has_nan = np.isnan(self.at(self.count - 1))
        if skips_nan and a.dtype.kind in "fc":
            self.count, has_nan = numbers, False
        self._is_undefined = (self.count == 0) | has_nan

    def at(self, rank: Any) -> Any:
        """The ranks may have leading axes of their own. One out of range gives some entry."""
        if self._selected:
            low_rank, low, high = self._selected
            return np.where(rank == low_rank, low, high)
        if not holds_tracer(rank) and not np.ndim(rank):
            return self._lines[..., int(rank)]
        rank = lifted(rank, INT64)
        shape = np.broadcast_shapes(rank.shape, self._lines.shape[:-1])
        reaches = [Reach(0, 1, axis) for axis in range(len(shape) - self.ndim, len(shape))]
        part = Part(shape, (*reaches, Reach(0)), (*[None] * self.ndim, rank))
        return part.taken_from(self._lines)

    def finished(self, result: Any, keepdims: bool) -> Any:
        if result.dtype.kind in "fc":
            result = np.where(self._is_undefined, math.nan, result)
        leading = result.ndim - self.ndim
        result = ragged(result, [None] * leading + self._extents)
        return np.expand_dims(result, [leading + i for i in self._axes]) if keepdims else result


def _pays_to_select(lines: Any, shares: Any) -> bool:
    length = lines.shape[-1]
    # The step gives its count as a real.
    if lines.dtype.kind != "f" or length > 2 ** np.finfo(lines.dtype).nmant:
        return False
    count = np.size(shares)
    return isinstance(count, int) and 0 < count <= min(length // _LENGTH_PER_SHARE, _MOST_SHARES)


def _selected(lines: Any, shares: Any) -> tuple[Any, Any, Any, Any]:
    """For each share of each line: a rank, its entry and the next. Then the counts of numbers."""
    leading = lines.shape[:-1]
    spread: Any = np.broadcast_to(shares.reshape(-1), (*leading, shares.size))
    found = emit("ranked", [lines, spread], (*spread.shape, 3), lines.dtype)
    low, high = (np.moveaxis(found[..., i], -1, 0).reshape(shares.shape + leading) for i in (0, 1))
    # A check for overflow would keep the step even where its result is not used.
    numbers = assume(converted(found[..., 0, 2], INT64), 0, lines.shape[-1])
    return np.floor(shares[(..., *[None] * len(leading))] * (numbers - 1)), low, high, numbers


def entries_from(vector: Any, numbers: Any, rank: Any) -> tuple[Any, Any]:
    """The entries at a rank and at the next, among so many that are not NaN."""
    lines = _Ordered(vector, 0, True, np.clip((rank + 0.5) / (numbers - 1), 0, 1))
    return lines.at(rank), lines.at(rank + 1)


def _median(skips_nan: bool, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    lines = _Ordered(floating(a), axis, skips_nan, 0.5)
    low, high = lines.at((lines.count - 1) >> 1), lines.at(lines.count >> 1)
    return lines.finished(np.where(low == high, low, (low + high) / 2), keepdims)


def _neighbours(method: str, shares: Any, count: Any) -> tuple[Any, Any]:
    """The rank of the lower of two entries, which may lie outside, and the weight of the upper."""
    if method == "averaged_inverted_cdf":
        place = shares * count
        return np.floor(place) - 1, np.where(place == np.floor(place), 0.5, 1)
    place = shares * (count - 1)
    if method == "midpoint":
        place = (np.floor(place) + np.ceil(place)) / 2
    elif method != "linear":
        alpha, beta = _PLOTTING_POSITIONS[method]
        place = shares * count + (alpha + shares * (1 - alpha - beta)) - 1
    return np.floor(place), place - np.floor(place)


def _quantile(
    skips_nan: bool,
    whole: int,
    a: Any,
    q: Any,
    axis: Any = None,
    *,
    method: str = "linear",
    keepdims: bool = False,
) -> Any:
    if method not in (*_NEAR_DEFAULT, *_CHOICES, *_PLOTTING_POSITIONS, "averaged_inverted_cdf"):
        raise ValueError(f"{method!r} is not a valid method")
    a = any_length(a) if method in _CHOICES else floating(a)
    if a.dtype.kind == "c":
        raise TypeError("a must be an array of real numbers")
    # Where a method jumps, it matters that NumPy finds the rank in the precision of q.
    is_single = method != "linear" and common_type(number_or_array(q), 1.0) == np.float32
    shares = np.divide(q, whole, dtype=np.float32 if is_single else float)
    lines = _Ordered(
        a, axis, skips_nan, shares if method in _NEAR_DEFAULT and not is_single else ()
    )
    if np.ndim(shares) > 2:
        raise ValueError("q must be a scalar or 1d")
    is_proper, error = np.all((shares >= 0) & (shares <= 1)), f"q must be from 0 to {whole}"
    if holds_tracer(shares):
        missing_where(np.isnan(shares).any(), ValueError, error)
    fail_where(~is_proper, ValueError, error)
    if not skips_nan or a.dtype.kind != "f":
        fail_where(lines.count == 0, IndexError, "an array without entries has no quantiles")
    shares, count = shares[(..., *[None] * lines.ndim)], lines.count
    count = lifted(count, shares.dtype) if holds_tracer(count) else count
    if method in _CHOICES:
        return lines.finished(lines.at(_CHOICES[method](shares, count)), keepdims)
    below, share = _neighbours(method, shares, count)
    low, high = (lines.at(np.minimum(np.maximum(x, 0), count - 1)) for x in (below, below + 1))
    share, gap = lifted(share, common_type(a, number_or_array(q))), high - low
    result = np.where(share < 0.5, low + gap * share, high - gap * (1 - share))
    return lines.finished(result, keepdims)


implements(np.median, padding=Padding.OWN, skipping_nan=np.nanmedian)(
    functools.partial(_median, False)
)
implements(np.nanmedian, padding=Padding.OWN)(functools.partial(_median, True))
implements(np.quantile, padding=Padding.OWN, skipping_nan=np.nanquantile)(
    functools.partial(_quantile, False, 1)
)
implements(np.nanquantile, padding=Padding.OWN)(functools.partial(_quantile, True, 1))
implements(np.percentile, padding=Padding.OWN, skipping_nan=np.nanpercentile)(
    functools.partial(_quantile, False, 100)
)
implements(np.nanpercentile, padding=Padding.OWN)(functools.partial(_quantile, True, 100))


def _partitioned(sort: Any, a: Any, kth: Any, axis: Any = -1) -> Any:
    """NumPy leaves the order on each side open, so the sorted one will do."""
    a, axis = with_axis(a, axis)
    length, kth = a.shape[axis], known_array(kth)
    if kth.dtype.kind not in "iu":
        raise TypeError("Partition index must be integer")
    is_outside = np.any((kth < -length) | (kth >= length)) & (length > 0)
    fail_where(is_outside, ValueError, "kth is out of bounds")
    is_fixed = isinstance(a, Value) and not holds_tracer(kth) and kth.size == 1
    if is_fixed and length > _LONGEST_SORTED_PARTITION and not is_outside:
        dtype = np.intp if sort is np.argsort else a.dtype
        return along_lines(sort.__name__, a, axis, dtype, (kth.item() % length,))
    return sort(a, axis)


implements(np.partition, padding=Padding.OWN)(functools.partial(_partitioned, np.sort))
implements(np.argpartition, padding=Padding.OWN)(functools.partial(_partitioned, np.argsort))
