"""Of `scipy.stats`."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np
import scipy.special
import scipy.stats as theirs

from dasklinalg._language.constants import any_length, lifted
from dasklinalg._language.ragged import entrywise, matched
from dasklinalg._language.status import fail_where
from dasklinalg._language.values import refuse_unknown
from dasklinalg._library import special
from dasklinalg._library.common import floating, for_any_length, refuse_options
from dasklinalg._ops.student import two_sided_p_values

_LOG_ROOT_OF_TWO_PI = math.log(2 * math.pi) / 2

#: Of a standardized value and the scale.
_OF_NORMAL = {
    "pdf": lambda z, scale: np.exp(-(z * z) / 2) / (math.sqrt(2 * math.pi) * scale),
    "logpdf": lambda z, scale: -(z * z) / 2 - (_LOG_ROOT_OF_TWO_PI + np.log(scale)),
    "cdf": lambda z, scale: entrywise(special.ndtr, z),
    "sf": lambda z, scale: entrywise(special.ndtr, -z),
}


class _Normal:
    def __init__(self, loc: Any = 0, scale: Any = 1) -> None:
        self._loc, scale = any_length(loc).astype(float), any_length(scale).astype(float)
        self._scale = np.where(scale > 0, scale, math.nan)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "origin":
            raise AttributeError(name)
        if name not in _OF_NORMAL:
            refuse_unknown(f"scipy.stats.norm.{name}")
        return lambda x: _OF_NORMAL[name]((any_length(x) - self._loc) / self._scale, self._scale)


for_any_length(theirs.norm)(lambda loc=0, scale=1: _Normal(loc, scale))
for _name in _OF_NORMAL:
    for_any_length(getattr(theirs.norm, _name))(
        lambda x, loc=0, scale=1, *, _name=_name: getattr(_Normal(loc, scale), _name)(x)
    )


class _Line(tuple[Any, ...]):
    """As in SciPy, the last field is not among those that unpack."""

    slope, intercept, rvalue, pvalue, stderr = map(property, map(operator.itemgetter, range(5)))
    intercept_stderr: Any


@for_any_length(theirs.linregress)
def _linregress(x: Any, y: Any, alternative: str = "two-sided") -> Any:
    refuse_options(alternative=alternative != "two-sided")
    x, y = matched([any_length(x).astype(float), any_length(y).astype(float)], [0, 0])
    count = lifted(x.shape[0], float)
    is_upright = (x.max(initial=-math.inf) == x.min(initial=math.inf)) & (count > 1)
    fail_where(
        is_upright, ValueError, "Cannot calculate a linear regression if all x values are identical"
    )
    dx, dy = x - x.mean(), y - y.mean()
    xx, xy, yy = (dx * dx).mean(), (dx * dy).mean(), (dy * dy).mean()
    r, slope, freedom = np.clip(xy / np.sqrt(xx * yy), -1, 1), xy / xx, count - 2
    tiny = 1e-20
    t = r * np.sqrt(freedom / ((1 - r + tiny) * (1 + r + tiny)))
    p = np.where(count == 2, (yy == 0) * 1.0, two_sided_p_values(t[None], freedom)[0])
    error = np.where(count == 2, 0, np.sqrt((1 - r * r) * yy / xx / freedom))
    line = _Line((slope, y.mean() - slope * x.mean(), r, p, error))
    line.intercept_stderr = error * np.sqrt(xx + x.mean() ** 2)
    return line


@for_any_length(theirs.median_abs_deviation)
def _median_abs_deviation(
    x: Any, axis: Any = 0, center: Any = None, scale: Any = 1.0, nan_policy: str = "propagate"
) -> Any:
    refuse_options(
        center=center not in (None, np.median), nan_policy=nan_policy not in ("propagate", "omit")
    )
    x, median = floating(x), np.nanmedian if nan_policy == "omit" else np.median
    scale = (
        float(scipy.special.ndtri(0.75)) if isinstance(scale, str) and scale == "normal" else scale
    )
    return median(abs(x - median(x, axis, keepdims=True)), axis) / scale


@for_any_length(theirs.zscore)
def _zscore(a: Any, axis: Any = 0, ddof: Any = 0) -> Any:
    return (a - a.mean(axis, keepdims=True)) / a.std(axis, ddof=ddof, keepdims=True)
