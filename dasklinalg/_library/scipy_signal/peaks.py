"""The compiled parts of `scipy.signal.find_peaks`, whose own Python is traced.

The peaks are a selection, and what is found of each has the same places.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import scipy.signal as theirs

from dasklinalg._frontend.tracers.constants import lifted, literal, positions
from dasklinalg._frontend.tracers.integers import INT64, assume, bounds_of, unchecked
from dasklinalg._frontend.tracers.loops import branch, for_each, iterate
from dasklinalg._frontend.tracers.parts import Part
from dasklinalg._frontend.tracers.ragged import (
    Extent,
    filled,
    matched,
    packed,
    parts,
    ragged,
    taken,
)
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.values import emit
from dasklinalg._ir.callbacks import Routine
from dasklinalg._ir.graph import Reach
from dasklinalg._library.common import check_lengths, private
from dasklinalg._library.delegation import by_routine, each_item

_FLOAT64 = np.dtype(np.float64)


def _core(name: str) -> Any:
    return private(theirs, f"_peak_finding.{name}")[0]


def _implements_core(name: str) -> Callable[[Any], Any]:
    return implements(*private(theirs, f"_peak_finding.{name}"), padding=Padding.OWN)


def _place(index: Any) -> Part:
    return Part((), (Reach(0),), (index,))


def _at(x: Any, index: Any) -> Any:
    return _place(index).taken_from(x)


@_implements_core("_local_maxima_1d")
def _local_maxima(x: Any) -> tuple[Any, ...]:
    """The middle and the edges of each run of equal values that has lower ones on both sides."""
    data = filled(packed(x, 0), np.nan)
    if (length := len(data)) < 3:
        return tuple(np.zeros_like(data, INT64, shape=0) for _ in range(3))
    # No two neighbours end a peak, so each pair of places is given one.
    data = data if length % 2 == 0 else np.append(data, np.nan)
    before, here, after = data[:-2], data[1:-1], data[2:]
    right = unchecked("add", positions(len(here), INT64), 1)
    rises: Any = np.where(here > before, right, 0)
    left = emit("fill_forward", [rises, here != before], right.shape, INT64)
    is_peak = (after < here) & (left > 0)
    left, right = (np.where(is_peak[::2], x[::2], x[1::2]) for x in (left, right))
    middle = unchecked("right_shift", unchecked("add", left, right), 1)
    extent = Extent(is_peak[::2] | is_peak[1::2])
    return tuple(ragged(assume(x, 0, length - 2), [extent]) for x in (middle, left, right))


class _OfPeaks(Routine):
    """Takes a series, its length, an option, a mask of the peaks, and vectors about them."""

    #: Of SciPy's function, and of its results.
    name: ClassVar[str]
    dtypes: ClassVar[Sequence[np.dtype[Any]]]

    def __call__(self, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]) -> None:
        for output in outputs:
            output.fill(0)
        # A kernel cannot warn of a flat peak either. To catch warnings is not safe in threads.
        warnings.filterwarnings("ignore", "some peaks have", module=r"dasklinalg\.")
        function = _core(self.name)
        for (x, n, option, mask, *known), results in each_item(inputs, outputs):
            places = mask.nonzero()[0]
            peaks, *others = (own[places] for own in known)
            found = function(x[:n].copy(), peaks, option, *others)
            for result, own in zip(results, found, strict=True):
                result[places] = own


@dataclass(frozen=True)
class _Prominences(_OfPeaks):
    name = "_peak_prominences"
    dtypes = (_FLOAT64, INT64, INT64)

    def written(self, x: Any, n: Any, wlen: Any, mask: Any, peaks: Any) -> list[Any]:
        reach = np.where(wlen >= 2, wlen >> 1, n)
        starts, ends = np.maximum(peaks - reach, 0), np.minimum(peaks + reach, n - 1)
        left = _bases(x, mask, peaks, starts, -1)
        right = _bases(x, mask[::-1], peaks[::-1], ends[::-1], 1)[::-1]
        return [taken(x, peaks, 0) - np.maximum(taken(x, left, 0), taken(x, right, 0)), left, right]


def _bases(x: Any, mask: Any, peaks: Any, ends: Any, step: int) -> Any:
    """For each peak, the lowest point on the way to the first that is higher, or to its end.

    A search that meets a lower peak leaps over what that one's has covered, so the time is linear.
    """

    def with_peak(i: Any, reached: Any, bases: Any) -> list[Any]:
        is_peak, peak, end = (_at(own, i) for own in (mask, peaks, ends))
        top = _at(x, peak)

        def onwards(place: Any, base: Any, lowest: Any) -> list[Any]:
            beside = unchecked("add", place, step)
            far, is_passed = _at(reached, beside), _at(x, beside) <= top
            leaps = far <= end if step > 0 else far >= end
            low = _at(x, there := np.where(leaps, _at(bases, beside), beside))
            is_lower = is_passed & (low < lowest)
            base, lowest = np.where(is_lower, there, base), np.where(is_lower, low, lowest)
            place = np.where(is_passed, np.where(leaps, far, beside), place)
            return [is_passed & (place != end), place, base, lowest]

        place, base, _ = iterate(len(x), onwards, [peak, peak, top], is_peak & (peak != end))
        return [_place(peak).put_into(*pair, is_peak) for pair in ((reached, place), (bases, base))]

    return taken(for_each(len(mask), with_peak, [positions(len(x), INT64)] * 2)[1], peaks, 0)


@dataclass(frozen=True)
class _Widths(_OfPeaks):
    name = "_peak_widths"
    dtypes = (_FLOAT64,) * 4

    def written(self, x: Any, n: Any, share: Any, mask: Any, peaks: Any, *known: Any) -> list[Any]:
        prominences, left_bases, right_bases = known
        heights = taken(x, peaks, 0) - prominences * share
        left = _crossings(x, mask, peaks, heights, left_bases, -1)
        right = _crossings(x, mask, peaks, heights, right_bases, 1)
        return [right - left, heights, left, right]


def _crossings(x: Any, mask: Any, peaks: Any, heights: Any, ends: Any, step: int) -> Any:
    """For each peak, where the line through the points first falls to that height."""

    def with_peak(i: Any, found: Any) -> list[Any]:
        is_peak, peak, height, end = (_at(own, i) for own in (mask, peaks, heights, ends))

        def onwards(place: Any, outer: Any, inner: Any) -> list[Any]:
            value = _at(x, place := unchecked("add", place, step))
            return [(height < value) & (place != end), place, value, outer]

        going = is_peak & (height < (top := _at(x, peak))) & (peak != end)
        place, outer, inner = iterate(len(x), onwards, [peak, top, top], going)
        back = np.where(outer < height, (height - outer) / (inner - outer), 0)
        return [_place(i).put_into(found, place - step * back, None)]

    return for_each(len(mask), with_peak, [heights])[0]


def _of_peaks(routine: _OfPeaks, x: Any, option: Any, *known: Any) -> list[Any]:
    data, (peaks, (extent,)) = parts(packed(x, 0))[0], parts(known[0])
    if not (len(peaks) and len(data)):
        return [ragged(np.zeros_like(peaks, dtype), [extent]) for dtype in routine.dtypes]
    mask = extent.valid if extent else np.ones_like(peaks, bool)
    inputs = [data, lifted(x.size, INT64), option, mask, *(parts(own)[0] for own in known)]
    outputs = [(mask.shape, dtype) for dtype in routine.dtypes]
    found = by_routine(routine.name.lstrip("_"), routine, inputs, outputs)
    return [ragged(own, [extent]) for own in found]


@_implements_core("_peak_prominences")
def _prominences(x: Any, peaks: Any, wlen: Any) -> tuple[Any, ...]:
    x, peaks = (ragged(*parts(own)) for own in (x, peaks))
    fail_where(((peaks < 0) | (peaks >= x.size)).any(), ValueError, "a peak is no index of x")
    return tuple(_of_peaks(_Prominences(), x, lifted(wlen, INT64), peaks))


@_implements_core("_peak_widths")
def _widths(x: Any, peaks: Any, rel_height: Any, prominences: Any, left: Any, right: Any) -> Any:
    x, *known = (ragged(*parts(own)) for own in (x, peaks, prominences, left, right))
    if [own.dtype for own in known[1:]] != [_FLOAT64, INT64, INT64]:
        raise ValueError("prominence_data must have the dtypes that peak_prominences gives")
    fail_where(rel_height < 0, ValueError, "rel_height must not be negative")
    sizes = [own.size for own in known]
    check_lengths(sizes[1:], sizes[:-1], "prominence_data must have an entry for each peak")
    peaks, _, left, right = known = matched(known, [0] * 4)
    is_valid = (left >= 0) & (left <= peaks) & (peaks <= right) & (right < x.size)
    fail_where(~is_valid.all(), ValueError, "the bases of a peak do not enclose it")
    return tuple(_of_peaks(_Widths(), x, lifted(rel_height, _FLOAT64), *known))


@dataclass(frozen=True)
class _Thinning(Routine):
    """From the highest peak down, each is kept unless one that is kept lies too near.

    It takes their places, their heights, a mask of them, and the distance. It tells which are kept,
    and whether the order of equal heights has mattered.
    """

    #: Beyond all places.
    end: int
    #: SciPy takes equal peaks in the order of NumPy's unstable sort, which only that can give.
    is_for_ties: bool

    @property
    def suits_lanes(self) -> bool:
        return not self.is_for_ties

    def __call__(self, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]) -> None:
        for output in outputs:
            output.fill(False)
        select = _core("_select_by_peak_distance")
        for (peaks, heights, mask, distance), (is_kept, _) in each_item(inputs, outputs):
            places = mask.nonzero()[0]
            is_kept[places] = select(peaks[places], heights[places], distance)

    def written(self, peaks: Any, heights: Any, mask: Any, distance: Any) -> list[Any]:
        order: Any = np.argsort(np.where(mask, -heights, np.inf)[::-1])
        peaks, heights, mask = (taken(own[::-1], order, 0) for own in (peaks, heights, mask))
        # A cell as wide as the distance has room for one, and only three cells are near a peak.
        cells = np.floor(peaks / distance).astype(INT64)

        def with_peak(i: Any, held: Any, is_kept: Any) -> list[Any]:
            peak, cell = _at(peaks, i).astype(np.float64), _at(cells, i)
            near = Part((3,), (Reach(0, 1, 0),), (cell,)).taken_from(held)
            is_free = _at(mask, i) & (abs(near - peak) >= distance).all()
            held = Part((), (Reach(1),), (cell,)).put_into(held, peak, is_free)
            return [held, _place(_at(order, i)).put_into(is_kept, is_free, None)]

        empty = np.broadcast_to(literal(-np.inf, _FLOAT64), self.end + 2)
        _, is_kept = for_each(len(mask), with_peak, [empty, mask])
        if len(mask) == 1:
            return [is_kept, literal(False, bool)]
        is_tied = mask[1:] & (heights[1:] == heights[:-1]) & (peaks[:-1] - peaks[1:] < distance)
        return [is_kept[::-1], is_tied.any()]


@_implements_core("_select_by_peak_distance")
def _select_by_distance(peaks: Any, priority: Any, distance: Any) -> Any:
    peaks, priority = matched([peaks, priority], [0, 0])
    (places, (extent,)), heights = parts(peaks), parts(priority)[0]
    if not len(places):
        return np.ones_like(places, bool)
    end = bounds_of(places)[1] + 1
    mask = extent.valid if extent else np.ones_like(places, bool)
    inputs = [places, heights, mask, np.clip(np.ceil(lifted(distance, _FLOAT64)), 1, end)]
    outputs = [(shape, np.dtype(bool)) for shape in (mask.shape, ())]

    def thinned(is_for_ties: bool) -> list[Any]:
        return by_routine("find_peaks", _Thinning(end, is_for_ties), inputs, outputs)

    is_kept, is_tied = thinned(False)
    return ragged(branch(is_tied, lambda: thinned(True)[:1], [is_kept])[0], [extent])
