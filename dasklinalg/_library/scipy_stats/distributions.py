"""The distributions of `scipy.stats`."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
import scipy.stats as theirs

from dasklinalg._frontend.tracers.constants import any_length
from dasklinalg._frontend.tracers.ragged import entrywise
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.values import refuse_unknown
from dasklinalg._library.common import (
    in_double_precision,
)
from dasklinalg._linalg.operations import special

_ROOT_OF_TWO_PI = math.sqrt(2 * math.pi)


class _Normal:
    def __init__(self, loc: Any = 0, scale: Any = 1) -> None:
        self._loc, scale = in_double_precision(loc), in_double_precision(scale)
        self._scale = np.where(scale > 0, scale, math.nan)

    def _standardized(self, x: Any) -> Any:
        # One scale mostly serves many values, and a quotient takes as long as the exponential.
        return (any_length(x) - self._loc) * (1 / self._scale)

    def pdf(self, x: Any) -> Any:
        return np.exp(-np.square(self._standardized(x)) / 2) * (1 / _ROOT_OF_TWO_PI / self._scale)

    def logpdf(self, x: Any) -> Any:
        return -np.square(self._standardized(x)) / 2 - np.log(_ROOT_OF_TWO_PI * self._scale)

    def cdf(self, x: Any) -> Any:
        return entrywise(special.ndtr, self._standardized(x))

    def sf(self, x: Any) -> Any:
        return entrywise(special.ndtr, -self._standardized(x))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(theirs.norm(), name):
            raise AttributeError(name)
        refuse_unknown(f"scipy.stats.norm.{name}")


def _of_normal(method: Any, x: Any, loc: Any = 0, scale: Any = 1) -> Any:
    return method(_Normal(loc, scale), x)


implements(theirs.norm, padding=Padding.OWN)(_Normal)
for _method in _Normal.pdf, _Normal.logpdf, _Normal.cdf, _Normal.sf:
    implements(getattr(theirs.norm, _method.__name__), padding=Padding.OWN)(
        functools.partial(_of_normal, _method)
    )
