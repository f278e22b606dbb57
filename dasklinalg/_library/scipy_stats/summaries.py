"""What `scipy.stats` works out from samples."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
import scipy.special
import scipy.stats as theirs

from dasklinalg._frontend.tracers.constants import any_length, lifted
from dasklinalg._frontend.tracers.ragged import matched
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._library.common import (
    check_lengths,
    deviations,
    floating,
    is_rejected,
)
from dasklinalg._library.scipy_stats.samples import (
    Test,
    along_axis,
    check_alternative,
    check_nan_policy,
)
from dasklinalg._library.scipy_stats.traced import on_vectors
from dasklinalg._linalg.operations.student import two_sided_p_values


@functools.cache
def _flat_line() -> Any:
    """Releases of SciPy differ in its correlation, and in the error that two points leave."""
    with np.errstate(all="ignore"):
        return theirs.linregress([0.0, 1.0], [0.0, 0.0])


@functools.cache
def _dtype_of_line(*dtypes: np.dtype[Any]) -> Any:
    """Only later releases of SciPy keep single precision."""
    with np.errstate(all="ignore"):
        return theirs.linregress(*(np.array([0, 1, 1], dtype) for dtype in dtypes)).slope.dtype


@implements(theirs.linregress, padding=Padding.OWN)
def _linregress(
    x: Any,
    y: Any,
    alternative: str = "two-sided",
    *,
    axis: Any = 0,
    nan_policy: str = "propagate",
    keepdims: bool = False,
) -> Any:
    check_alternative(alternative)
    of_vectors = functools.partial(_fields_of_line, alternative)
    if (np.ndim(x), np.ndim(y), axis, nan_policy, keepdims) == (1, 1, 0, "propagate", False):
        fields = of_vectors(x, y)
    else:
        test = Test(of_vectors, 6, lambda vectors: vectors[0].size < 2, is_paired=True)
        fields = along_axis(test, [x, y], axis, nan_policy, keepdims)
    # SciPy does not export the class of its result.
    return type(_flat_line())(*fields[:-1], intercept_stderr=fields[-1])


def _fields_of_line(alternative: str, x: Any, y: Any) -> list[Any]:
    check_lengths(np.shape(x), np.shape(y), "x and y differ in length")
    x, y = floating(x), floating(y)
    dtype = _dtype_of_line(x.dtype, y.dtype)
    x, y = matched([x.astype(float), y.astype(float)], [0, 0])
    count = lifted(x.shape[0], float)
    if is_rejected(theirs.linregress, (0.0, 0.0), (0.0, 1.0)):
        is_upright = (x.max(initial=-math.inf) == x.min(initial=math.inf)) & (count > 1)
        fail_where(is_upright, ValueError, "there is no regression if all x values are identical")
    dx, dy = deviations(x, 0), deviations(y, 0)
    xx, xy, yy = (dx * dx).mean(), (dx * dy).mean(), (dy * dy).mean()
    r, slope, freedom = np.clip(xy / np.sqrt(xx * yy), -1, 1), xy / xx, count - 2
    r = np.where((xx == 0) | (yy == 0), np.where(xy == 0, float(_flat_line().rvalue), 0), r)
    tiny = 1e-20  # SciPy's, which keeps t finite for a perfect fit.
    t = r * np.sqrt(freedom / ((1 - r + tiny) * (1 + r + tiny)))
    p = two_sided_p_values(t[None], freedom)[0]
    if alternative != "two-sided":
        p = np.where((t > 0) == (alternative == "greater"), p / 2, 1 - p / 2)
    error = np.sqrt((1 - r * r) * yy / xx / freedom)
    if _flat_line().stderr == 0:
        p, error = np.where(count == 2, yy == 0, p), np.where(count == 2, 0, error)
    else:
        p, error = (np.where(count == 2, math.nan, x) for x in (p, error))
    intercept, its_error = y.mean() - slope * x.mean(), error * np.sqrt(xx + x.mean() ** 2)
    return [field.astype(dtype) for field in (slope, intercept, r, p, error, its_error)]


def _omits_nan(nan_policy: str, x: Any) -> bool:
    check_nan_policy(nan_policy, [x])
    return nan_policy == "omit"


@implements(theirs.median_abs_deviation, padding=Padding.OWN)
def _median_abs_deviation(
    x: Any, axis: Any = 0, center: Any = None, scale: Any = 1.0, nan_policy: str = "propagate"
) -> Any:
    if center not in (None, np.median):
        refuse("A center other than np.median", "Write np.median(abs(x - center(x))).")
    omits = _omits_nan(nan_policy, x := floating(x))
    median = np.nanmedian if omits else np.median
    if isinstance(scale, str):
        if scale.lower() != "normal":
            raise ValueError(f"{scale} is not a valid scale value.")
        scale = float(scipy.special.ndtri(0.75))
    middle = median(x, axis, keepdims=True)
    # Beside an infinite median, a deviation is NaN, and that one is not to be omitted.
    is_defined = np.isfinite(middle).all(axis)
    return np.where(is_defined, median(abs(x - middle), axis), math.nan) / scale


@implements(theirs.zscore, padding=Padding.OWN)
def _zscore(a: Any, axis: Any = 0, ddof: Any = 0, nan_policy: str = "propagate") -> Any:
    a = floating(a)
    counts = ~np.isnan(a) if _omits_nan(nan_policy, a) else True
    mean = a.mean(axis, keepdims=True, where=counts)
    spread = a.std(axis, ddof=ddof, keepdims=True, where=counts)
    is_constant = spread <= abs(mean) * np.finfo(a.dtype).eps
    return np.where(is_constant, math.nan, (a - mean) / spread)


@on_vectors(theirs.gmean)
def _gmean(a: Any, dtype: Any = None, weights: Any = None) -> Any:
    """SciPy's means call this for an empty sample, and its own calls them, which would not end."""
    logs = np.log(any_length(a, dtype))
    weights = np.ones_like(logs) if weights is None else any_length(weights, dtype)
    return (np.exp((logs * weights).sum() / weights.sum()),)


@on_vectors(theirs.mode)
def _mode(a: Any) -> Any:
    values, counts = np.unique(a, return_counts=True)
    return values[counts.argmax()], counts.max()


@implements(theirs.percentileofscore, padding=Padding.OWN)
def _percentileofscore(
    a: Any, score: Any, kind: str = "rank", nan_policy: str = "propagate"
) -> Any:
    a, score = any_length(a), any_length(score)
    if a.ndim != 1 or kind not in ("rank", "weak", "strict", "mean"):
        raise ValueError("a must be a vector, and kind 'rank', 'weak', 'strict' or 'mean'")
    check_nan_policy(nan_policy, [a, score])
    if score.ndim:
        ordered = np.sort(a)
        below, up_to = (np.searchsorted(ordered, score, side) for side in ("left", "right"))
    else:
        below, up_to = (a < score).sum(), (a <= score).sum()
    both, count = below + up_to, (~np.isnan(a)).sum()
    twice = {"rank": both + (below < up_to), "mean": both, "weak": 2 * up_to, "strict": 2 * below}
    is_lost = np.isnan(score) | (count == 0) | ((count < a.size) & (nan_policy != "omit"))
    return np.where(is_lost, math.nan, twice[kind] * (50.0 / count))[()]
