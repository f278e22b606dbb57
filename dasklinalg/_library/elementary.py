"""The functions of each entry that are a few steps of those which the lowerings have."""

from __future__ import annotations

import functools
import math
import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.constants import WEAK_TYPES, any_length, lifted, literal
from dasklinalg._frontend.tracers.elementwise import from_parts, loop_dtypes
from dasklinalg._frontend.tracers.integers import widened
from dasklinalg._frontend.tracers.ragged import entrywise
from dasklinalg._frontend.tracers.registry import Labels, Masks, Padding, implements
from dasklinalg._library.common import floating, number_or_array

#: Beyond this, 1 is lost beside a square, and so is exp(-x) beside exp(x).
_LARGE, _LARGE_EXPONENT = 2.0**28, 20


def of_floats(*ufuncs: np.ufunc, **fields: Any) -> Callable[[Callable[..., Any]], Any]:
    """Register a function of arrays that have the floating dtypes of the ufuncs' own loop."""

    def register(function: Callable[..., Any]) -> Any:
        @implements(*ufuncs, **fields)
        def apply(*items: Any) -> Any:
            arrays = widened(list(map(number_or_array, items)))
            dtype = loop_dtypes(ufuncs[0], *arrays)[0]
            return function(*(lifted(x, dtype).copy() for x in arrays))

        return function

    return register


def _turned(z: Any, quarters: int) -> Any:
    """Times i or -i, with no product that could make NaN of an infinite part."""
    return from_parts(-z.imag, z.real) if quarters > 0 else from_parts(z.imag, -z.real)


def _half_exp(a: Any) -> Any:
    """``exp(a) / 2``, which overflows later than the exponential does."""
    root = np.exp(a / 2)
    return root / 2 * root


@of_floats(np.sinh)
def _sinh(x: Any) -> Any:
    if x.dtype.kind == "c":
        return _turned(np.sin(_turned(x, 1)), -1)
    grown = np.expm1(a := abs(x))
    moderate = (grown + grown / (grown + 1)) / 2
    return np.copysign(np.where(a < _LARGE_EXPONENT, moderate, _half_exp(a)), x)


@of_floats(np.cosh)
def _cosh(x: Any) -> Any:
    if x.dtype.kind == "c":
        return np.cos(_turned(x, 1))
    power = np.exp(a := abs(x))
    return np.where(a < _LARGE_EXPONENT, (power + 1 / power) / 2, _half_exp(a))


@of_floats(np.arctanh, masks=Masks.WIDENED)
def _arctanh(x: Any) -> Any:
    if x.dtype.kind == "c":
        return _turned(np.arctan(_turned(x, 1)), -1)
    a = abs(x)
    excess = np.where(a < 0.5, 2 * a + 2 * a * a / (1 - a), 2 * a / (1 - a))
    return np.copysign(np.log1p(excess) / 2, x)


@of_floats(np.arcsinh)
def _arcsinh(x: Any) -> Any:
    if x.dtype.kind == "c":
        return _turned(np.arcsin(_turned(x, 1)), -1)
    a = abs(x)
    excess = np.where(a < _LARGE, a + a * a / (1 + np.sqrt(1 + a * a)), a - 1)
    return np.copysign(np.log1p(excess) + np.where(a < _LARGE, 0, literal(math.log(2), a.dtype)), x)


@of_floats(np.arccosh, masks=Masks.WIDENED)
def _arccosh(x: Any) -> Any:
    if x.dtype.kind == "c":
        angle = np.arccos(x)
        return from_parts(abs(angle.imag), np.copysign(angle.real, x.imag))
    t = x - 1
    found = np.where(x < _LARGE, np.log1p(t + np.sqrt(2 * t + t * t)), np.log(x) + math.log(2))
    return np.where(t < 0, math.nan, found)


@of_floats(np.cbrt)
def _cbrt(x: Any) -> Any:
    # A third is not exact, so one step of Newton's method follows.
    root = (a := abs(x)) ** (1 / 3)
    better = root - (root - a / root / root) / 3
    return np.copysign(np.where(np.isfinite(better), better, root), x)


@of_floats(np.logaddexp)
def _logaddexp(x: Any, y: Any) -> Any:
    gap = np.where((x == y) & np.isinf(x), 0, x - y)
    return np.maximum(x, y) + np.log1p(np.exp(-abs(gap)))


@of_floats(np.exp2)
def _exp2(x: Any) -> Any:
    return np.power(2, x)


@of_floats(np.fabs)
def _fabs(x: Any) -> Any:
    return abs(x)


@of_floats(np.float_power)
def _float_power(x: Any, y: Any) -> Any:
    return np.power(x, y)


@of_floats(np.signbit)
def _signbit(x: Any) -> Any:
    return np.copysign(1, x) < 0


@of_floats(np.heaviside)
def _heaviside(x: Any, at_zero: Any) -> Any:
    return np.where(x == 0, at_zero, (np.sign(x) + 1) / 2)


@of_floats(np.deg2rad, np.radians)
def _radians(x: Any) -> Any:
    return x * (math.pi / 180)


@of_floats(np.rad2deg, np.degrees)
def _degrees(x: Any) -> Any:
    return x * (180 / math.pi)


@implements(np.ceil)
def _ceil(x: Any) -> Any:
    return -np.floor(-x) if x.dtype.kind == "f" else np.floor(x)


@implements(np.trunc)
def _trunc(x: Any) -> Any:
    return np.copysign(np.floor(abs(x)), x) if x.dtype.kind == "f" else np.floor(x)


@implements(np.fix, padding=Padding.OWN)
def _fix(x: Any) -> Any:
    return np.trunc(x)


@implements(np.isinf, masks=Masks.SEEN)
def _isinf(x: Any) -> Any:
    return _isinf(x.real) | _isinf(x.imag) if x.dtype.kind == "c" else abs(floating(x)) == math.inf


def _is_infinity(infinity: float, x: Any) -> Any:
    if x.dtype.kind == "c":
        raise TypeError("a complex infinity has no sign")
    return np.equal(x, infinity)


implements(np.isposinf, padding=Padding.OWN)(functools.partial(_is_infinity, math.inf))
implements(np.isneginf, padding=Padding.OWN)(functools.partial(_is_infinity, -math.inf))


@implements(np.isreal, padding=Padding.OWN)
def _isreal(x: Any) -> Any:
    return x.imag == 0


@implements(np.iscomplex, padding=Padding.OWN)
def _iscomplex(x: Any) -> Any:
    return x.imag != 0


@implements(np.reciprocal)
def _reciprocal(x: Any) -> Any:
    return np.divide(1, x).astype(x.dtype)


@implements(np.fmax, masks=Masks.SEEN)
def _fmax(x: Any, y: Any) -> Any:
    return np.where(np.greater_equal(x, y) | np.isnan(y), x, y)


@implements(np.fmin, masks=Masks.SEEN)
def _fmin(x: Any, y: Any) -> Any:
    return np.where(np.less_equal(x, y) | np.isnan(y), x, y)


@implements(np.fmod, masks=Masks.WIDENED)
def _fmod(x: Any, y: Any) -> Any:
    x, y = widened([number_or_array(x), number_or_array(y)])
    x, y = (lifted(own, loop_dtypes(np.fmod, x, y)[0]) for own in (x, y))
    left = np.remainder(abs(x), abs(y))
    return np.copysign(left, x) if left.dtype.kind == "f" else np.sign(x) * left


@implements(np.sinc, padding=Padding.OWN)
def _sinc(x: Any) -> Any:
    angle = math.pi * floating(x)
    # Near zero, the derivative of the quotient would be all rounding error.
    series = 1 - angle * angle / 6 * (1 - angle * angle / 20)
    return np.where(abs(angle) < 1e-3, series, np.sin(angle) / angle)


@implements(np.round, np.around, padding=Padding.OWN, masks=Masks.ENTRYWISE, labels=Labels.KEPT)
def _round(a: Any, decimals: int = 0) -> Any:
    a, decimals = any_length(a).copy(), operator.index(decimals)
    if a.dtype.kind == "b":
        return a.astype(np.round(np.True_, decimals).dtype)
    if a.dtype.kind in "iu":
        return a if decimals >= 0 else _round(floating(a), decimals).astype(a.dtype)
    if a.dtype.kind == "c":
        return entrywise(from_parts, _round(a.real, decimals), _round(a.imag, decimals))
    scale = 10.0 ** abs(decimals) if abs(decimals) <= sys.float_info.max_10_exp else math.inf
    return np.rint(a * scale) / scale if decimals > 0 else np.rint(a / scale) * scale


@implements(np.isclose, padding=Padding.OWN)
def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    a, b = (x if type(x) in WEAK_TYPES else floating(x) for x in (a, b))
    is_close = (abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b) | np.equal(a, b)
    return is_close | np.isnan(a) & np.isnan(b) if equal_nan else is_close


@implements(np.allclose, padding=Padding.OWN)
def _allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    return _isclose(a, b, rtol, atol, equal_nan).all().as_python()


@implements(np.array_equal, padding=Padding.OWN)
def _array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> Any:
    a, b = any_length(a1), any_length(a2)
    if a.ndim != b.ndim:
        return False
    lengths = list(zip(a.shape, b.shape, strict=True))
    common = tuple(slice(np.minimum(m, n)) for m, n in lengths)
    a, b = a[common], b[common]
    is_equal = ((a == b) | np.isnan(a) & np.isnan(b) if equal_nan else a == b).all()
    for m, n in lengths:
        is_equal &= m == n
    return is_equal.as_python()


@implements(np.nan_to_num, padding=Padding.OWN)
def _nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    def finite(part: Any) -> Any:
        if part.dtype.kind == "c":
            return from_parts(finite(part.real), finite(part.imag))
        largest = float(np.finfo(part.dtype).max)
        result = np.where(np.isnan(part), nan, part)
        result = np.where(part == math.inf, largest if posinf is None else posinf, result)
        result = np.where(part == -math.inf, -largest if neginf is None else neginf, result)
        return result.astype(part.dtype)

    x = any_length(x)
    result = entrywise(finite, x) if x.dtype.kind in "fc" else x.copy()
    if copy or x.is_scalar:
        return result
    x[...] = result
    return x
