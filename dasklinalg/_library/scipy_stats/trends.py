"""Kendall's test of a trend, and Theil and Sen's slope."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
import scipy.special
import scipy.stats as theirs

from dasklinalg._frontend.tracers.constants import any_length, lifted
from dasklinalg._frontend.tracers.integers import INT64
from dasklinalg._frontend.tracers.loops import branch
from dasklinalg._frontend.tracers.ragged import Ragged, counting, filled, parts
from dasklinalg._frontend.tracers.registry import Masks, Padding, implements
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._library.bisection import entries_at
from dasklinalg._library.delegation import by_numpy, may_delegate
from dasklinalg._library.order_statistics import entries_from
from dasklinalg._library.ranking import Ties, following, inversions, padded_last, starts_of_runs
from dasklinalg._library.scipy_stats.correlations import significance
from dasklinalg._library.scipy_stats.samples import Test, along_axis, p_value, paired

#: Up to this length, SciPy's ``auto`` takes the exact distribution for any count of inversions.
_LONGEST_ALWAYS_EXACT = 33
#: Beyond this length, the chance of one inversion or none is too small for a double.
_LONGEST_WITH_A_TAIL = 180
#: Of a table of exact distributions, which has a row for each length that a selection may have.
_MOST_CHANCES = 1 << 20
#: Beyond this length, the slopes of a pack would not fit its workspace.
_LONGEST_PAIRED = 1000


def _has_no_pairs(vectors: Any) -> Any:
    return vectors[0].size < 2


def _variance_of_score(n: Any, x: Ties, y: Ties) -> Any:
    """Without the terms for ties in both vectors. It is exactly zero for a flat series."""
    lost = sum(2 * ties.triples + 18 * ties.pairs for ties in (x, y))
    return (n * (n - 1) * (2 * n + 5) - lost) / 18


def _discordance(x: Any, y: Any) -> tuple[Any, Any, Ties, Ties]:
    """Knight's method. Gives the counts of discordant pairs and of those tied in both vectors."""
    count, x, y = x.size, padded_last(x), padded_last(y)
    order = np.argsort(x)
    x, y = entries_at(x, order), entries_at(y, order)
    x_ties = Ties.of_runs(starts_of_runs(x, count))
    order = np.argsort(y)
    is_new_y = starts_of_runs(entries_at(y, order), count)

    def with_ties_in_order() -> Any:
        by_y = entries_at(x, order)
        return np.argsort(by_y), Ties.of_runs(is_new_y | starts_of_runs(by_y, count)).pairs

    order, both = branch(x_ties.pairs > 0, with_ties_in_order, [order, lifted(0.0)])
    return inversions(order), both, x_ties, Ties.of_runs(is_new_y)


@functools.lru_cache(maxsize=8)
def _exact_distributions(lengths: range, longest_whole: int) -> tuple[np.ndarray, np.ndarray]:
    """The chances of fewer than 0, 1, 2, ... inversions, and where each length's row starts.

    A row reaches the middle of its distribution, or for a length beyond that one, one inversion.
    """
    widths = [n * (n - 1) // 4 + 1 if n <= longest_whole else 2 for n in lengths]
    if sum(widths) > _MOST_CHANCES:
        refuse("method='exact' for so long a series", "Give 'auto' or 'asymptotic'.")
    at_most, rows = np.ones(max(widths)), []
    for n in range(1, lengths.stop):
        # The last entry adds from 0 to n - 1 inversions, each as likely.
        at_most[n:] -= at_most[:-n].copy()
        at_most = at_most.cumsum() / n
        if n in lengths:
            rows.append(np.append(0, at_most[: widths[n - lengths.start]]))
    return np.concatenate(rows), np.cumsum([0, *map(len, rows)])


def _exact_p_value(x: Any, discordant: Any, pairs: Any, method: str, alternative: str) -> Any:
    longest = len(parts(x)[0])
    longest_whole = longest if method == "exact" else _LONGEST_ALWAYS_EXACT
    longest = min(longest, max(longest_whole, _LONGEST_WITH_A_TAIL))
    lengths = range(1 if isinstance(x, Ragged) else longest, longest + 1)
    chances, starts = map(lifted, _exact_distributions(lengths, longest_whole))
    start = entries_at(starts, np.minimum(x.size, longest) - lengths.start)

    def at_most(count: Any) -> Any:
        is_low = 2 * count <= pairs
        chance = entries_at(chances, start + np.where(is_low, count + 1, pairs - count))
        return np.where(is_low, chance, 1 - chance)

    if alternative == "two-sided":
        return np.minimum(2 * at_most(np.minimum(discordant, pairs - discordant)), 1)
    return at_most(discordant if alternative == "greater" else pairs - discordant)


def _kendall(method: str, variant: str, alternative: str, x: Any, y: Any) -> tuple[Any, Any]:
    if method not in ("auto", "exact", "asymptotic") or variant not in ("b", "c"):
        raise ValueError("method must be 'auto', 'exact' or 'asymptotic', and variant 'b' or 'c'")
    x, y = paired(x, y)
    discordant, both, x_ties, y_ties = _discordance(x, y)
    n = lifted(x.size, float)
    pairs = n * (n - 1) / 2
    score = pairs - x_ties.pairs - y_ties.pairs + both - 2 * discordant
    if variant == "b":
        tau = score / np.sqrt(pairs - x_ties.pairs) / np.sqrt(pairs - y_ties.pairs)
    else:
        classes = n - np.maximum(x_ties.repeats, y_ties.repeats)
        tau = 2 * score / (n * n * (classes - 1) / classes)
    has_ties, is_flat = x_ties.pairs + y_ties.pairs > 0, np.isnan(tau)
    if method == "exact":
        fail_where(has_ties & ~is_flat, ValueError, "there is no exact p-value with ties")
    if method == "asymptotic":
        fail_where((n == 2) & ~is_flat, ZeroDivisionError, "two points have no asymptotic p-value")
    variance = _variance_of_score(n, x_ties, y_ties) + x_ties.pairs * y_ties.pairs / pairs
    variance += x_ties.triples * y_ties.triples / (18 * pairs * (n - 2))
    p = p_value(scipy.special.ndtr, score / np.sqrt(variance), alternative)
    if method != "asymptotic":
        is_extreme = np.minimum(discordant, pairs - discordant) <= 1
        is_exact = ~has_ties & ((method == "exact") | (n <= _LONGEST_ALWAYS_EXACT) | is_extreme)
        p = np.where(is_exact, _exact_p_value(x, discordant, pairs, method, alternative), p)
    return np.clip(tau, -1, 1), np.where(is_flat, math.nan, p)[()]


@functools.cache
def _dtype_of(function: Any, *dtypes: np.dtype[Any]) -> Any:
    """Only later releases of SciPy keep single precision."""
    return function(*(np.array([0, 1, 1], dtype) for dtype in dtypes))[0].dtype


@implements(theirs.kendalltau, padding=Padding.OWN, masks=Masks.OMITTED)
def _kendalltau(
    x: Any,
    y: Any,
    *,
    nan_policy: str = "propagate",
    method: str = "auto",
    variant: str = "b",
    alternative: str = "two-sided",
    axis: Any = None,
    keepdims: bool = False,
) -> Any:
    x, y = any_length(x), any_length(y)
    test = Test(functools.partial(_kendall, method, variant, alternative), 2, _has_no_pairs, True)
    dtype = _dtype_of(theirs.kendalltau, x.dtype, y.dtype)
    fields = along_axis(test, [x, y], axis, nan_policy, keepdims)
    return significance(*(any_length(field, dtype) for field in fields))


def _slopes(x: Any, y: Any) -> Any:
    """Of all pairs, with NaN for those that have none.

    On a ring of an odd number of points, each pair is once a point and one of the next half.
    """
    length = len(parts(x)[0])
    half, padding = length // 2, np.full(1 - length % 2, math.nan)

    def differences(data: Any) -> Any:
        ring = np.concatenate([data, padding, data[:half]])
        return following(ring, half) - ring[: 2 * half + 1]

    runs, rises = differences(filled(x, math.nan)), differences(parts(y)[0])
    # Adding zero clears the sign of a level slope that was taken from right to left.
    return np.where(runs == 0, math.nan, rises / runs + 0.0).ravel()


def _slopes_by_numpy(x: np.ndarray, y: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    """Those at these ranks, and the count of those that are numbers."""
    slopes, end = np.full(len(x) * (len(x) - 1) // 2 + 1, math.nan), 0
    with np.errstate(all="ignore"):
        for lag in range(1, len(x)):
            runs, own = x[lag:] - x[:-lag], slopes[end : (end := end + len(x) - lag)]
            np.divide(y[lag:] - y[:-lag], runs, out=own, where=runs != 0)
    ranks, start = ranks.clip(0, len(slopes) - 1), 0
    # NumPy's partition is several times as slow for two ranks as for one.
    for rank in np.unique(ranks):
        slopes[start:].partition(rank - start)
        start = rank + 1
    return np.append(slopes[ranks] + 0.0, np.count_nonzero(~np.isnan(slopes)))


def _slopes_at(x: Any, y: Any, count: Any, ends: Any) -> Any:
    """At the middle rank, the next and the two ends. Then the count of those that are numbers."""
    middle = np.floor((count - 1) / 2)
    if len(parts(x)[0]) > _LONGEST_PAIRED and may_delegate():
        ranks = np.stack([middle, middle + 1, *ends]).astype(INT64)
        return by_numpy("theilslopes", _slopes_by_numpy, [x, y, ranks], 5, float)
    slopes = _slopes(x, y)
    numbers = (~np.isnan(slopes)).sum()
    at_ends = (entries_from(slopes, numbers, rank)[0] for rank in ends)
    return *entries_from(slopes, numbers, middle), *at_ends, numbers


def _theil_sen(alpha: Any, method: str, y: Any, x: Any = None) -> Any:
    if method not in ("separate", "joint"):
        raise ValueError("method must be 'separate' or 'joint'")
    x = counting(y.shape[0]) if x is None else x
    x, y = paired(any_length(x, float), y.astype(float))
    n, x_ties = lifted(y.size, float), Ties.of(x)
    count = n * (n - 1) / 2 - x_ties.pairs
    # Sen's interval: the slopes whose removal from the data leaves Kendall's test silent.
    z = scipy.special.ndtri(np.minimum(alpha, 1 - alpha) / 2)
    reach = -z * np.sqrt(_variance_of_score(n, x_ties, Ties.of(y)))
    ends = np.rint((count - reach) / 2) - 1, np.rint((count + reach) / 2)
    ends = np.maximum(ends[0], 0), np.minimum(ends[1], count - 1)
    fail_where(np.isinf(z), OverflowError, "an interval that is certain has no ends")
    lower, upper, low, high, numbers = _slopes_at(x, y, count, ends)
    slope = np.where(count % 2 == 1, lower, (lower + upper) / 2)
    # Infinite values can leave a pair a slope of NaN.
    slope = np.where((numbers == count) & (count > 0), slope, math.nan)[()]
    if method == "joint":
        intercept = np.median(y - slope * x)
    else:
        intercept = np.median(y) - slope * np.median(x)
    low, high = (
        np.where((end < numbers) & (count > 0), bound, math.nan)[()]
        for end, bound in zip(ends, (low, high), strict=True)
    )
    return slope, intercept, low, high


@functools.cache
def _class_of_slopes() -> Any:
    return type(theirs.theilslopes([0.0, 1.0]))


@implements(theirs.theilslopes, padding=Padding.OWN, masks=Masks.OMITTED)
def _theilslopes(
    y: Any,
    x: Any = None,
    alpha: Any = 0.95,
    method: str = "separate",
    *,
    axis: Any = None,
    nan_policy: str = "propagate",
    keepdims: bool = False,
) -> Any:
    samples = [any_length(own) for own in (y, x) if own is not None]
    test = Test(functools.partial(_theil_sen, alpha, method), 4, _has_no_pairs, True)
    dtype = _dtype_of(theirs.theilslopes, *(own.dtype for own in samples))
    fields = along_axis(test, samples, axis, nan_policy, keepdims)
    return _class_of_slopes()(*(any_length(field, dtype) for field in fields))


@implements(theirs.mstats.theilslopes, padding=Padding.OWN, masks=Masks.OMITTED)
def _masked_theilslopes(y: Any, x: Any = None, alpha: Any = 0.95, method: str = "separate") -> Any:
    return _theilslopes(y, x, alpha, method)
