"""Reductions that skip NaN, and moments."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.arranging import axes_of
from dasklinalg._frontend.tracers.constants import any_length
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.status import fail_where, missing_where
from dasklinalg._library.common import (
    check_lengths,
    deviations,
    floating,
    in_double_precision,
    with_ndim,
)


def _without_nan(a: Any, filling: float) -> Any:
    return np.where(np.isnan(a), filling, a) if a.dtype.kind in "fc" else a


def _skipping(function: Any, neutral: int, a: Any, *others: Any, **options: Any) -> Any:
    return function(_without_nan(any_length(a), neutral), *others, **options)


def _extreme(
    function: Any, worst: float, a: Any, axis: Any = None, *, initial: Any = None, **options: Any
) -> Any:
    if initial is not None:
        return function(_without_nan(a, worst), axis, initial=initial, **options)
    found = function(_without_nan(a, worst), axis, **options)
    is_empty = np.isnan(a).all(axis, **options)
    return np.where(is_empty, math.nan, found) if a.dtype.kind in "fc" else found


def _place(function: Any, worst: float, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    is_lacking = np.isnan(a).all(axis).any() & (a.size > 0)
    missing_where(is_lacking, ValueError, "All-NaN slice encountered")
    return function(_without_nan(a, worst), axis, keepdims=keepdims)


implements(np.nansum, padding=Padding.OWN)(functools.partial(_skipping, np.sum, 0))
implements(np.nancumsum, padding=Padding.OWN)(functools.partial(_skipping, np.cumsum, 0))
implements(np.nanprod, padding=Padding.OWN)(functools.partial(_skipping, np.prod, 1))
implements(np.nancumprod, padding=Padding.OWN)(functools.partial(_skipping, np.cumprod, 1))
implements(np.nanmax, padding=Padding.OWN)(functools.partial(_extreme, np.max, -math.inf))
implements(np.nanmin, padding=Padding.OWN)(functools.partial(_extreme, np.min, math.inf))
implements(np.nanargmax, padding=Padding.OWN)(functools.partial(_place, np.argmax, -math.inf))
implements(np.nanargmin, padding=Padding.OWN)(functools.partial(_place, np.argmin, math.inf))


@implements(np.nanmean, padding=Padding.OWN)
def _nanmean(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = True
) -> Any:
    if a.dtype.kind in "fc" and np.dtype(dtype or a.dtype).kind not in "fc":
        raise TypeError("If a is inexact, then dtype must be inexact")
    return np.mean(a, axis, dtype, keepdims=keepdims, where=~np.isnan(a) & where)


@implements(np.nanvar, padding=Padding.OWN)
def _nanvar(
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    *,
    ddof: Any = 0,
    keepdims: bool = False,
    where: Any = True,
) -> Any:
    is_present = ~np.isnan(a) & where
    variance = np.var(a, axis, dtype, ddof=ddof, keepdims=keepdims, where=is_present)
    if a.dtype.kind not in "fc":
        return variance
    return np.where(is_present.sum(axis, keepdims=keepdims) > ddof, variance, math.nan)


@implements(np.nanstd, padding=Padding.OWN)
@functools.wraps(_nanvar)
def _nanstd(*arguments: Any, **options: Any) -> Any:
    return np.sqrt(_nanvar(*arguments, **options))


def _range_of_numbers(a: Any, *others: Any, **options: Any) -> Any:
    return np.nanmax(a, *others, **options) - np.nanmin(a, *others, **options)


@implements(np.ptp, padding=Padding.OWN, skipping_nan=_range_of_numbers)
def _ptp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return a.max(axis, keepdims=keepdims) - a.min(axis, keepdims=keepdims)


@implements(np.average, padding=Padding.OWN, skipping_nan=np.nanmean)
def _average(
    a: Any, axis: Any = None, weights: Any = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    a = floating(a)
    if weights is None:
        mean = a.mean(axis, keepdims=keepdims)
        return (mean, np.ones_like(a).sum(axis, keepdims=keepdims)) if returned else mean
    weights = any_length(weights)
    axes = axes_of(a, None if weights.ndim == a.ndim else axis)
    text = "weights must have the shape of a, or that of the axes to average over"
    error = TypeError if axis is None else ValueError
    check_lengths(weights.shape, [a.shape[i] for i in axes], text, error)
    weights = weights.transpose(np.argsort(axes).tolist())
    weights = np.expand_dims(weights, [i for i in range(a.ndim) if i not in axes])
    weights = weights.astype(np.result_type(a.dtype, weights.dtype))
    total = weights.sum(axis, keepdims=keepdims)
    fail_where((total == 0).any(), ZeroDivisionError, "Weights sum to zero, can't be normalized")
    mean = (a * weights).sum(axis, keepdims=keepdims) / total
    return (mean, total + np.zeros_like(mean)) if returned else mean


@implements(np.cov, padding=Padding.OWN)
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
        if x.ndim > 2:
            raise ValueError("np.cov takes no more than 2 dimensions")
        return with_ndim(x, 2) if x.ndim < 2 or rowvar else x.T

    x = variables(m) if y is None else np.concatenate([variables(m), variables(y)])
    x = x.astype(dtype or np.result_type(x.dtype, float))
    if x.dtype.kind not in "fc":
        raise TypeError(f"np.cov cannot compute in {x.dtype}")
    if ddof is None:
        ddof = 0 if bias else 1
    fail_where(ddof % 1 != 0, ValueError, "ddof must be integer")
    given = [in_double_precision(own) for own in (fweights, aweights) if own is not None]
    if fweights is not None:
        counts, error = given[0], (TypeError, "fweights must be integer")
        missing_where(np.isnan(counts).any(), *error)
        fail_where((counts != np.rint(counts)).any(), *error)
    for own in given:
        fail_where(own.size != x.shape[1], RuntimeError, "there must be a weight for each sample")
        fail_where((own < 0).any(), ValueError, "weights cannot be negative")
    weights = math.prod(given) if given else None
    mean, total = _average(x, 1, weights, returned=True)
    lost = ddof if aweights is None else ddof * (weights * aweights).sum() / total[0]
    x = deviations(x, 1) if weights is None else x - mean[:, None]
    products = x @ (x if weights is None else x * weights).T.conj()
    return np.squeeze(products / np.maximum((total[0] - lost).real, 0))


@implements(np.corrcoef, padding=Padding.OWN)
def _corrcoef(x: Any, y: Any = None, rowvar: bool = True, *, dtype: Any = None) -> Any:
    covariance = _cov(x, y, rowvar, dtype=dtype)
    if not covariance.ndim:
        return covariance / covariance
    spreads = np.sqrt(covariance.diagonal().real)
    correlation = covariance / spreads[:, None] / spreads
    return correlation if correlation.dtype.kind == "c" else np.clip(correlation, -1, 1)
