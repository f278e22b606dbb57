"""Ranks, and Spearman's correlation of them."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
import scipy.special
import scipy.stats as theirs

from dasklinalg._frontend.tracers.arranging import with_axis
from dasklinalg._frontend.tracers.constants import any_length, holds_tracer, lifted
from dasklinalg._frontend.tracers.ragged import data_of, matched
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.status import missing_where
from dasklinalg._frontend.tracers.trace import refuse, the_trace
from dasklinalg._library.common import check_lengths, with_ndim
from dasklinalg._library.ranking import ranks_of
from dasklinalg._library.scipy_stats.samples import check_nan_policy, has_nan, p_value


@functools.cache
def _dtype_of_ranks(dtype: np.dtype[Any], method: str, may_be_nan: bool) -> Any:
    """It differs between releases of SciPy, which also check the method here."""
    return theirs.rankdata(np.array([math.nan if may_be_nan else 0], dtype), method).dtype


@implements(theirs.rankdata, padding=Padding.OWN)
def _rankdata(
    a: Any, method: str = "average", *, axis: Any = None, nan_policy: str = "propagate"
) -> Any:
    a, axis = with_axis(any_length(a), axis)
    check_nan_policy(nan_policy, [a])
    may_be_nan = a.dtype.kind in "fc" and nan_policy != "raise"
    dtype, lines = _dtype_of_ranks(a.dtype, method, may_be_nan), a.swapaxes(axis, -1)
    ranks = ranks_of(lines, method)
    if may_be_nan:
        gaps = np.isnan(lines)
        gaps = gaps if nan_policy == "omit" else gaps.any(-1, keepdims=True)
        ranks = np.where(gaps, math.nan, ranks)
    ranks = ranks.swapaxes(axis, -1).astype(dtype)
    if dtype != _dtype_of_ranks(a.dtype, method, False):
        # Without NaN they are integers, and may serve as indices.
        the_trace().integers.whole_or_not_finite.add(data_of(ranks).number)
    return ranks


@functools.cache
def _class_of_significance() -> Any:
    return type(theirs.kendalltau([0, 1], [0, 1]))


def significance(correlation: Any, p: Any) -> Any:
    """SciPy's own result for a correlation of ranks."""
    result = _class_of_significance()(correlation, p)
    result.correlation = correlation
    return result


def _rho_of_vectors(x: Any, y: Any) -> Any:
    dx, dy = (_rankdata(own) - (x.size + 1) / 2 for own in (x, y))
    return np.clip((dx * dy).sum() / np.sqrt((dx * dx).sum() * (dy * dy).sum()), -1, 1)


@implements(theirs.spearmanr, padding=Padding.OWN)
def _spearmanr(
    a: Any,
    b: Any = None,
    axis: Any = 0,
    nan_policy: str = "propagate",
    alternative: str = "two-sided",
) -> Any:
    given = [
        any_length(x).ravel() if axis is None else any_length(x) for x in (a, b) if x is not None
    ]
    if (axis or 0) > 1 or max(x.ndim for x in given) > 2 or (b is None and given[0].ndim < 2):
        raise ValueError("spearmanr takes two variables or more, in vectors or matrices")
    if (axis or 0) < 0:
        refuse("A negative axis", "Give 0, 1 or None.")
    rows = [with_ndim(x if axis else x.T, 2) for x in given]
    check_lengths(rows[0].shape[1:], rows[-1].shape[1:], "the variables differ in length")
    rows = matched(rows, [1] * len(rows))
    check_nan_policy(nan_policy, rows)
    if holds_tracer(count := sum(x.shape[0] for x in rows)):
        refuse("A number of variables that depends on the data", "Write a loop over the pairs.")
    if count == 2:
        x, y = rows[0][0], rows[-1][-1]
        if nan_policy == "omit":
            # SciPy omits Inf too, but only where it has found NaN.
            is_kept = (np.isfinite(x) & np.isfinite(y)) | np.logical_not(has_nan(rows))
            is_lonely = (is_kept.sum() == 1) & (x.size > 1)
            x, y = x[is_kept], y[is_kept]
            missing_where(is_lonely, ValueError, "only one pair of values is left")
        rho, length = _rho_of_vectors(x, y), x.size
    elif count < 2:
        raise IndexError("spearmanr takes two variables or more")
    else:
        if nan_policy == "omit":
            refuse("nan_policy='omit' for over two variables", "Write a loop over the pairs.")
        rho, length = np.corrcoef(_rankdata(np.concatenate(rows), axis=1)), rows[0].shape[1]
    freedom = lifted(length, float) - 2
    t = rho * np.sqrt(freedom / ((1 + rho) * (1 - rho)))
    return significance(rho, p_value(lambda x: scipy.special.stdtr(freedom, x), t, alternative))
