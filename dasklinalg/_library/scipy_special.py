"""Of `scipy.special`."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.special as theirs

from dasklinalg._frontend.tracers.arranging import axes_of
from dasklinalg._frontend.tracers.ragged import Ragged, aligned, ragged, validity
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._ir.callbacks import Routine
from dasklinalg._library.common import floating, with_ndim
from dasklinalg._library.delegation import by_routine
from dasklinalg._library.elementary import of_floats
from dasklinalg._linalg.operations import incomplete, incomplete_inverses, special
from dasklinalg._linalg.operations.special import through_double

#: An inverse of fewer entries would not repay the seconds that it takes to compile, and the
#: iterations on more would leave the cache.
_FEWEST_IN_LANES, _MOST_IN_LANES = 16, 20_000

for _name in "erf", "erfc", "ndtr", "gamma", "gammaln":
    implements(getattr(theirs, _name), takes_complex=False)(getattr(special, _name))


def _with_nan(function: Any, *items: Any) -> Any:
    """A padding rule: NaN asks for no terms of a series."""
    data, extents = aligned(items)
    valid = validity(extents)
    pairs = zip(items, data, strict=True)
    if valid is not None:
        data = [np.where(valid, y, math.nan) if isinstance(x, Ragged) else y for x, y in pairs]
    return ragged(function(*data), extents)


@dataclass(frozen=True)
class _Inverse(Routine):
    name: str
    size: int

    @property
    def suits_lanes(self) -> bool:
        return _FEWEST_IN_LANES <= self.size <= _MOST_IN_LANES

    def __call__(self, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]) -> None:
        getattr(theirs, self.name)(*inputs, out=outputs[0])

    def written(self, *inputs: Any) -> list[Any]:
        return [getattr(incomplete_inverses, self.name)(*inputs)]


def _inverse(name: str, *arrays: Any) -> Any:
    shape = np.broadcast_shapes(*(x.shape for x in arrays))
    inputs = [with_ndim(x, len(shape)) for x in arrays]
    routine, output = _Inverse(name, math.prod(shape)), (shape, np.dtype(float))
    return by_routine(f"scipy.special.{name}", routine, inputs, [output])[0]


def _register(name: str, function: Any, **fields: Any) -> None:
    fields |= {"takes_complex": False, "raises_by_itself": True}
    of_floats(getattr(theirs, name), **fields)(through_double(function))


for _name in "ndtri", "erfinv", "log_ndtr", "digamma":
    _register(_name, getattr(special, _name))
for _name in "gammainc gammaincc betainc betaincc chdtr chdtrc fdtr fdtrc stdtr".split():  # noqa: SIM905
    _register(_name, getattr(incomplete, _name), padding=_with_nan)
for _name in "gammaincinv", "gammainccinv", "betaincinv", "chdtri", "fdtri", "stdtrit":
    _register(_name, functools.partial(_inverse, _name), padding=_with_nan)
_register("expm1", np.expm1)
_register("log1p", np.log1p)


@of_floats(theirs.expit)
def _expit(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


@of_floats(theirs.logit)
def _logit(p: Any) -> Any:
    # Near a half, the quotient would lose the digits of its small logarithm.
    return np.where(abs(p - 0.5) < 0.2, np.log1p((2 * p - 1) / (1 - p)), np.log(p / (1 - p)))


@of_floats(theirs.xlogy)
def _times_logarithm(x: Any, y: Any, logarithm: Any = np.log) -> Any:
    product = x * logarithm(y)
    return np.where(x == 0, np.where(np.isnan(product) & ~np.isnan(y), 0, product + 0), product)


_register("xlog1py", lambda x, y: _times_logarithm(x, y, np.log1p))


@implements(theirs.logsumexp, padding=Padding.OWN)
def _logsumexp(
    a: Any, axis: Any = None, b: Any = None, keepdims: bool = False, return_sign: bool = False
) -> Any:
    a = floating(a)
    counted = a if b is None else np.where(np.equal(b, 0), -math.inf, a)
    largest = counted.real.max(axis, keepdims=True, initial=-math.inf)
    shift = np.where(np.isfinite(largest), largest, 0)
    terms = np.exp(a - shift)
    if b is not None:
        terms = b * np.where(np.equal(b, 0) & ~np.isfinite(terms), 0, terms)
    total = terms.sum(axis, keepdims=True)
    if b is None and a.dtype.kind != "c":
        # The largest term is 1, which would swamp the digits of the others.
        is_largest = (a == largest) & np.isfinite(largest)
        others = np.where(is_largest, terms - 1, terms).sum(axis, keepdims=True)
        result = np.log1p(others + (is_largest.sum(axis, a.dtype, keepdims=True) - 1)) + shift
    else:
        result = np.log(abs(total) if return_sign else total) + shift
    found = [result, np.sign(total)] if return_sign else [result]
    found = found if keepdims else [np.squeeze(x, axes_of(counted, axis))[()] for x in found]
    return tuple(found) if return_sign else found[0]


@implements(theirs.softmax, padding=Padding.OWN)
def _softmax(x: Any, axis: Any = None) -> Any:
    terms = np.exp(floating(x) - np.max(x, axis, keepdims=True))
    return terms / terms.sum(axis, keepdims=True)
