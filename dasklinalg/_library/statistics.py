"""Order statistics, reductions that skip NaN, and moments."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from dasklinalg._language.constants import any_length, holds_stand_in, lifted
from dasklinalg._language.elementwise import squared_magnitude
from dasklinalg._language.graph import Reach
from dasklinalg._language.integers import INT64
from dasklinalg._language.parts import Part
from dasklinalg._language.ragged import filled, parts, ragged
from dasklinalg._language.recording import refuse
from dasklinalg._language.status import fail_where
from dasklinalg._library.common import floating, for_any_length, on_axis


def _axes(a: Any, axis: Any) -> tuple[int, ...]:
    return tuple(range(a.ndim)) if axis is None else normalize_axis_tuple(axis, a.ndim)


def _with_axes_kept(result: Any, a: Any, axis: Any) -> Any:
    return result[(..., *(None if i in _axes(a, axis) else slice(None) for i in range(a.ndim)))]


class _Ordered:
    """The lines of an array, sorted, with NaN and the places that do not count last."""

    def __init__(self, a: Any, axis: Any, skips_nan: bool) -> None:
        axes = _axes(a := floating(a), axis)
        kept = [i for i in range(a.ndim) if i not in axes]
        data = filled(a, math.nan, axes).transpose([*kept, *axes])
        self._lines = np.sort(data.reshape(*data.shape[: len(kept)], -1))
        self._extents = [parts(a)[1][i] for i in kept]
        self._has_nan: Any = False
        if skips_nan:
            self.count = (~np.isnan(data)).sum(tuple(range(len(kept), a.ndim)))
        else:
            self.count = math.prod(a.shape[i] for i in axes)
            self._has_nan = np.isnan(self.at(self.count - 1))

    def at(self, rank: Any) -> Any:
        """The ranks may have leading axes of their own. A line without entries has only NaN."""
        if not holds_stand_in(rank) and not np.ndim(rank):
            return self._lines[..., int(rank)]
        rank, leading = lifted(rank, INT64), self._lines.shape[:-1]
        shape = np.broadcast_shapes(rank.shape, leading)
        reaches = [Reach(0, 1, len(shape) - len(leading) + i) for i in range(len(leading))]
        return Part(shape, (*reaches, Reach(0)), (*[None] * len(leading), rank)).taken_from(
            self._lines
        )

    def finished(self, result: Any) -> Any:
        result = result if self._has_nan is False else np.where(self._has_nan, math.nan, result)
        return ragged(result, [None] * (result.ndim - len(self._extents)) + self._extents)


def _median(skips_nan: bool) -> Callable[..., Any]:
    def median(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
        lines = _Ordered(a, axis, skips_nan)
        low, high = (lines.at(rank >> 1) for rank in (lines.count - 1, lines.count))
        result = lines.finished(np.where(low == high, low, (low + high) / 2))
        return _with_axes_kept(result, a, axis) if keepdims else result

    return median


def _quantile(skips_nan: bool, whole: int) -> Callable[..., Any]:
    def quantile(
        a: Any, q: Any, axis: Any = None, *, method: str = "linear", keepdims: bool = False
    ) -> Any:
        roundings = {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}
        if method not in ("linear", "midpoint", *roundings):
            refuse(f"The method {method!r}")
        a, is_weak = (
            any_length(a),
            type(q) in (int, float) or getattr(q, "is_python", False) is True,
        )
        lines, shares = _Ordered(a, axis, skips_nan), np.divide(q, whole, dtype=float)
        fail_where(
            ~np.all((shares >= 0) & (shares <= 1)), ValueError, f"q must be from 0 to {whole}"
        )
        place = shares[(..., *[None] * (a.ndim - len(_axes(a, axis))))] * (lines.count - 1)
        if method in roundings:
            result = lines.finished(lines.at(roundings[method](place))).astype(a.dtype)
        else:
            low, high = lines.at(np.floor(place)), lines.at(np.ceil(place))
            share = lifted(
                0.5 if method == "midpoint" else place - np.floor(place),
                low.dtype if is_weak else float,
            )
            gap = high - low
            result = lines.finished(
                np.where(share < 0.5, low + gap * share, high - gap * (1 - share))
            )
        return _with_axes_kept(result, a, axis) if keepdims else result

    return quantile


for _skips_nan, _prefix in (False, ""), (True, "nan"):
    for_any_length(getattr(np, f"{_prefix}median"))(_median(_skips_nan))
    for_any_length(getattr(np, f"{_prefix}quantile"))(_quantile(_skips_nan, 1))
    for_any_length(getattr(np, f"{_prefix}percentile"))(_quantile(_skips_nan, 100))


def _without_nan(a: Any, filling: float) -> Any:
    return np.where(np.isnan(a), filling, a) if a.dtype.kind in "fc" else a


def _skipping(function: Callable[..., Any], neutral: int) -> Callable[..., Any]:
    return lambda a, *others, **keywords: function(_without_nan(a, neutral), *others, **keywords)


_function: Any
for _function, _neutral in (np.sum, 0), (np.cumsum, 0), (np.prod, 1), (np.cumprod, 1):
    for_any_length(getattr(np, f"nan{_function.__name__}"))(_skipping(_function, _neutral))


def _nan_extreme(function: Callable[..., Any], worst: float) -> Callable[..., Any]:
    def extreme(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
        found = function(_without_nan(a, worst), axis, keepdims=keepdims)
        is_empty = np.isnan(a).all(axis, keepdims=keepdims)
        if function in (np.argmax, np.argmin):
            fail_where(is_empty.any(), ValueError, "All-NaN slice encountered")
        return np.where(is_empty, math.nan, found) if found.dtype.kind in "fc" else found

    return extreme


for _function in np.max, np.argmax, np.min, np.argmin:
    _worst = -math.inf if "max" in _function.__name__ else math.inf
    for_any_length(getattr(np, f"nan{_function.__name__}"))(_nan_extreme(_function, _worst))


def _count_present(a: Any, axis: Any, keepdims: bool) -> Any:
    return (~np.isnan(a)).sum(axis, a.real.dtype, keepdims=keepdims)


@for_any_length(np.nanmean)
def _nanmean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    a = floating(a) if dtype is None else a.astype(dtype)
    return np.nansum(a, axis, keepdims=keepdims) / _count_present(a, axis, keepdims)


@for_any_length(np.nanvar)
def _nanvar(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: bool = False
) -> Any:
    a = floating(a) if dtype is None else a.astype(dtype)
    squares = np.where(np.isnan(a), 0, squared_magnitude(a - _nanmean(a, axis, keepdims=True)))
    freedom = _count_present(a, axis, keepdims) - ddof
    return np.where(freedom > 0, squares.sum(axis, keepdims=keepdims) / freedom, math.nan)


@for_any_length(np.nanstd)
def _nanstd(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: Any = 0, keepdims: bool = False
) -> Any:
    return np.sqrt(_nanvar(a, axis, dtype, ddof=ddof, keepdims=keepdims))


@for_any_length(np.ptp)
def _ptp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return a.max(axis, keepdims=keepdims) - a.min(axis, keepdims=keepdims)


@for_any_length(np.average)
def _average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    a = floating(a)
    if weights is None:
        mean, total = a.mean(axis, keepdims=keepdims), np.ones_like(a).sum(axis, keepdims=keepdims)
        return (mean, total) if returned else mean
    weights = any_length(weights)
    if weights.ndim != a.ndim:
        if axis is None or weights.ndim != 1:
            raise ValueError("weights must have the shape of a, or be a vector along its axis")
        weights = on_axis(weights, axis, a.ndim)
    weights = weights.astype(np.result_type(a.dtype, weights.dtype))
    total = weights.sum(axis, keepdims=keepdims)
    fail_where((total == 0).any(), ZeroDivisionError, "Weights sum to zero, can't be normalized")
    mean = (a * weights).sum(axis, keepdims=keepdims) / total
    return (mean, total + np.zeros_like(mean)) if returned else mean


@for_any_length(np.cov)
def _cov(
    m: Any,
    y: Any = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: Any = None,
    fweights: Any = None,
    aweights: Any = None,
    *,
    dtype: Any = None,
) -> Any:
    def variables(x: Any) -> Any:
        x = any_length(x)
        return x[None] if x.ndim == 1 else x if rowvar else x.T

    x = variables(m) if y is None else np.concatenate([variables(m), variables(y)])
    x, ddof = (
        x.astype(dtype or np.result_type(x.dtype, float)),
        int(not bias) if ddof is None else ddof,
    )
    given = [floating(own) for own in (fweights, aweights) if own is not None]
    weights = math.prod(given[1:], start=given[0]) if given else None
    mean, total = _average(x, 1, weights, returned=True)
    lost = ddof if aweights is None else ddof * (weights * aweights).sum() / total[0]
    x = x - mean[:, None]
    products = x @ (x if weights is None else x * weights).T.conj()
    return np.squeeze(products / np.maximum((total[0] - lost).real, 0))


@for_any_length(np.corrcoef)
def _corrcoef(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> Any:
    covariance = _cov(x, y, rowvar, dtype=dtype)
    if not covariance.ndim:
        return covariance / covariance
    spreads = np.sqrt(covariance.diagonal().real)
    correlation = covariance / spreads[:, None] / spreads
    return correlation if correlation.dtype.kind == "c" else np.clip(correlation, -1, 1)


@for_any_length(np.histogram, takes_sequences=True)
def _histogram(
    a: Any, bins: Any = 10, range: Any = None, density: bool = False, weights: Any = None
) -> Any:
    x = floating(a).ravel()
    if isinstance(bins, str):
        refuse("A rule for the number of bins", "Give their number or their edges.")
    if not np.ndim(bins):
        low, high = (x.min(), x.max()) if range is None else map(floating, range)
        fail_where(~np.isfinite(high - low), ValueError, "the range of the histogram is not finite")
        margin = np.where(low == high, 0.5, 0).astype(low.dtype)
        bins = np.linspace(low - margin, high + margin, bins + 1)
    edges = lifted(bins)
    is_last = np.arange(len(edges) - 1)[:, None] == len(edges) - 2
    is_in = (x >= edges[:-1, None]) & ((x < edges[1:, None]) | is_last & (x == edges[-1]))
    counts = (is_in if weights is None else np.where(is_in, any_length(weights).ravel(), 0)).sum(1)
    return counts / np.diff(edges) / counts.sum() if density else counts, edges
