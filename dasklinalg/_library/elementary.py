"""The functions of each entry that are a few steps of those which the lowerings have."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dasklinalg._language.constants import any_length, lifted, literal
from dasklinalg._language.elementwise import common_type, from_parts
from dasklinalg._language.integers import widened
from dasklinalg._language.values import implements
from dasklinalg._library.common import floating, for_any_length, number_or_array

#: Beyond this, 1 is lost beside a square, and so is exp(-x) beside exp(x).
_LARGE, _LARGE_EXPONENT = 2.0**28, 20


def _of_floats(ufunc: np.ufunc) -> Callable[[Callable[..., Any]], Any]:
    """Register a function of arrays that have the floating dtype of the ufunc's result."""

    def register(function: Callable[..., Any]) -> Any:
        def apply(*items: Any) -> Any:
            arrays = widened(list(map(number_or_array, items)))
            dtype = ufunc.resolve_dtypes((*[common_type(*arrays)] * ufunc.nin, None))[0]
            return function(*(lifted(x, dtype).copy() for x in arrays))

        implements(ufunc)(apply)
        return function

    return register


def _turned(z: Any, quarters: int) -> Any:
    """Times i or -i, with no product that could make NaN of an infinite part."""
    return from_parts(-z.imag, z.real) if quarters > 0 else from_parts(z.imag, -z.real)


def _half_exp(a: Any) -> Any:
    """``exp(a) / 2``, which overflows later than the exponential does."""
    root = np.exp(a / 2)
    return root / 2 * root


@_of_floats(np.sinh)
def _sinh(x: Any) -> Any:
    if x.dtype.kind == "c":
        return _turned(np.sin(_turned(x, 1)), -1)
    grown = np.expm1(a := abs(x))
    return np.copysign(
        np.where(a < _LARGE_EXPONENT, (grown + grown / (grown + 1)) / 2, _half_exp(a)), x
    )


@_of_floats(np.cosh)
def _cosh(x: Any) -> Any:
    if x.dtype.kind == "c":
        return np.cos(_turned(x, 1))
    power = np.exp(a := abs(x))
    return np.where(a < _LARGE_EXPONENT, (power + 1 / power) / 2, _half_exp(a))


@_of_floats(np.arctanh)
def _arctanh(x: Any) -> Any:
    if x.dtype.kind == "c":
        return _turned(np.arctan(_turned(x, 1)), -1)
    a = abs(x)
    return np.copysign(
        np.log1p(np.where(a < 0.5, 2 * a + 2 * a * a / (1 - a), 2 * a / (1 - a))) / 2, x
    )


@_of_floats(np.arcsinh)
def _arcsinh(x: Any) -> Any:
    if x.dtype.kind == "c":
        return _turned(np.arcsin(_turned(x, 1)), -1)
    a = abs(x)
    excess = np.where(a < _LARGE, a + a * a / (1 + np.sqrt(1 + a * a)), a - 1)
    return np.copysign(np.log1p(excess) + np.where(a < _LARGE, 0, literal(math.log(2), a.dtype)), x)


@_of_floats(np.arccosh)
def _arccosh(x: Any) -> Any:
    if x.dtype.kind == "c":
        angle = np.arccos(x)
        return from_parts(abs(angle.imag), np.copysign(angle.real, x.imag))
    t = x - 1
    found = np.where(x < _LARGE, np.log1p(t + np.sqrt(2 * t + t * t)), np.log(x) + math.log(2))
    return np.where(t < 0, math.nan, found)


@_of_floats(np.cbrt)
def _cbrt(x: Any) -> Any:
    # A third is not exact, so one step of Newton's method follows.
    root = (a := abs(x)) ** (1 / 3)
    better = root - (root - a / root / root) / 3
    return np.copysign(np.where(np.isfinite(better), better, root), x)


@_of_floats(np.logaddexp)
def _logaddexp(x: Any, y: Any) -> Any:
    return np.maximum(x, y) + np.where(x == y, math.log(2), np.log1p(np.exp(-abs(x - y))))


_of_floats(np.exp2)(lambda x: np.power(2, x))
_of_floats(np.fabs)(abs)
_of_floats(np.float_power)(np.power)
_of_floats(np.signbit)(lambda x: np.copysign(1, x) < 0)
_of_floats(np.heaviside)(lambda x, at_zero: np.where(x == 0, at_zero, (np.sign(x) + 1) / 2))
_ufunc: np.ufunc
for _ufunc in np.deg2rad, np.radians:
    _of_floats(_ufunc)(lambda x: x * (math.pi / 180))
for _ufunc in np.rad2deg, np.degrees:
    _of_floats(_ufunc)(lambda x: x * (180 / math.pi))
implements(np.ceil)(lambda x: -np.floor(-x) if x.dtype.kind == "f" else np.floor(x))
implements(np.trunc)(
    lambda x: np.copysign(np.floor(abs(x)), x) if x.dtype.kind == "f" else np.floor(x)
)
for_any_length(np.fix)(lambda x: np.trunc(x))
implements(np.isinf)(lambda x: (abs(x.real) == math.inf) | (abs(x.imag) == math.inf))
for_any_length(np.isposinf)(lambda x: x == math.inf)
for_any_length(np.isneginf)(lambda x: x == -math.inf)
for_any_length(np.isreal)(lambda x: x.imag == 0)
implements(np.reciprocal)(lambda x: (1 / x).astype(x.dtype))
implements(np.fmax)(
    lambda x, y: np.where(np.isnan(x), y, np.where(np.isnan(y), x, np.maximum(x, y)))
)
implements(np.fmin)(
    lambda x, y: np.where(np.isnan(x), y, np.where(np.isnan(y), x, np.minimum(x, y)))
)
implements(np.fmod)(lambda x, y: np.sign(x) * np.remainder(abs(x), abs(y)))


@for_any_length(np.sinc)
def _sinc(x: Any) -> Any:
    angle = math.pi * floating(x)
    return np.where(angle == 0, 1, np.sin(angle) / angle)


@for_any_length(np.round, np.around)
def _round(a: Any, decimals: int = 0) -> Any:
    if a.dtype.kind in "biu":
        return a.copy() if decimals >= 0 else _round(floating(a), decimals).astype(a.dtype)
    if a.dtype.kind == "c":
        return _round(a.real, decimals) + 1j * _round(a.imag, decimals)
    scale = 10.0 ** abs(decimals)
    return np.rint(a * scale) / scale if decimals > 0 else np.rint(a / scale) * scale


@for_any_length(np.isclose)
def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    a, b = (x if type(x) in (int, float, complex) else floating(x) for x in (a, b))
    is_close = (abs(a - b) <= atol + rtol * abs(b)) & np.isfinite(b) | (a == b)
    return is_close | np.isnan(a) & np.isnan(b) if equal_nan else is_close


@for_any_length(np.allclose)
def _allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    return _isclose(a, b, rtol, atol, equal_nan).all().as_python()


@for_any_length(np.nan_to_num)
def _nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    def finite(part: Any) -> Any:
        largest = float(np.finfo(part.dtype).max)
        part = np.where(part == math.inf, largest if posinf is None else posinf, part)
        part = np.where(part == -math.inf, -largest if neginf is None else neginf, part)
        return np.where(np.isnan(part), nan, part).astype(x.real.dtype)

    x = any_length(x)
    x = x.copy() if copy else x
    if x.is_scalar and x.dtype.kind in "fc":
        return finite(x) if x.dtype.kind == "f" else from_parts(finite(x.real), finite(x.imag))
    for part in {"f": [x], "c": [x.real, x.imag]}.get(x.dtype.kind, []):
        part[...] = finite(part)
    return x
