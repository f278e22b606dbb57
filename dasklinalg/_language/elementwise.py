"""Arithmetic, comparisons and elementary functions, with NumPy's dtypes."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dasklinalg._dtypes import is_supported
from dasklinalg._language.constants import WEAK_TYPES, converted, known_array, lifted, literal
from dasklinalg._language.values import VOCABULARY, Value, implements, record, refuse

_ARITHMETIC = "add subtract multiply divide negative remainder floor_divide maximum minimum"
_COMPARISONS = "less less_equal greater greater_equal equal not_equal"
_BITS = "bitwise_and bitwise_or bitwise_xor invert"
_FUNCTIONS = (
    "absolute sign floor sqrt hypot exp expm1 log log1p log2 log10 sin cos tan tanh "
    "arcsin arccos arctan arctan2 isnan isfinite conjugate"
)
#: What these are of an integer or a boolean.
_OF_WHOLE_NUMBERS: dict[str, Callable[[Any], Any]] = {
    "floor": Value.copy,
    "conjugate": Value.copy,
    "isnan": np.zeros_like,
    "isfinite": np.ones_like,
}
#: Powers that a few products give within the error of the general routine.
_REAL_PRODUCT_POWERS, _COMPLEX_PRODUCT_POWERS = range(-2, 5), range(-99, 100)


def broadcasting(kind: str, dtype: Any, *inputs: Value) -> Any:
    shapes = {x.shape for x in inputs} - {()}
    shape = np.broadcast_shapes(*shapes) if len(shapes) > 1 else next(iter(shapes), ())
    return record(kind, inputs, shape, dtype)


def _weak_or_array(item: Any) -> Any:
    return item if type(item) in WEAK_TYPES else known_array(item)


def _loop_dtypes(ufunc: np.ufunc, *items: Any) -> tuple[np.dtype[Any], ...]:
    given = [
        type(item) if type(item) in WEAK_TYPES else np.dtype(item.dtype.char) for item in items
    ]
    return ufunc.resolve_dtypes((*given, None))


def _refuse_keywords(name: str, keywords: dict[str, Any]) -> None:
    if keywords:
        refuse(f"np.{name} with the keyword {next(iter(keywords))}", "Use np.where or astype.")


def _ufunc(ufunc: np.ufunc) -> Callable[..., Any]:
    name = ufunc.__name__

    def apply(*items: Any, **keywords: Any) -> Any:
        _refuse_keywords(name, keywords)
        items = tuple(map(_weak_or_array, items))
        *dtypes, result = _loop_dtypes(ufunc, *items)
        if name in _COMPARISONS.split() and dtypes[0].kind in "iu":
            dtypes = [_holding_both(*items)] * 2
        inputs = list(map(lifted, items, dtypes))
        if name in _OF_WHOLE_NUMBERS and dtypes[0].kind in "biu":
            return converted(_OF_WHOLE_NUMBERS[name](inputs[0]), result)
        if name == "conjugate" and result.kind != "c":
            return inputs[0].copy()
        if name.startswith("greater"):
            return broadcasting(name.replace("greater", "less"), result, *reversed(inputs))
        return broadcasting(name, result, *inputs)

    return apply


def _holding_both(*integers: Any) -> np.dtype[Any]:
    """NumPy compares integers by their values, even one that the other's dtype cannot hold."""
    dtypes = (np.min_scalar_type(x) if type(x) is int else x.dtype for x in integers)
    return np.result_type(*(np.float64 if dtype.kind == "O" else dtype for dtype in dtypes))


def _logical(on_bits: np.ufunc) -> Callable[..., Any]:
    def apply(*items: Any, **keywords: Any) -> Any:
        _refuse_keywords(on_bits.__name__.replace("bitwise", "logical"), keywords)
        return on_bits(*(lifted(item, bool) for item in items))

    return apply


for _name in f"{_ARITHMETIC} {_COMPARISONS} {_BITS} {_FUNCTIONS}".split():
    VOCABULARY[getattr(np, _name)] = _ufunc(getattr(np, _name))
for _name in "and", "or", "xor":
    VOCABULARY[getattr(np, f"logical_{_name}")] = _logical(getattr(np, f"bitwise_{_name}"))
VOCABULARY[np.logical_not] = _logical(np.invert)


@implements(np.positive)
def _positive(x: Value) -> Any:
    return converted(x, _loop_dtypes(np.positive, x)[0]).copy()


@implements(np.square)
def _square(x: Value) -> Any:
    x = converted(x, _loop_dtypes(np.square, x)[0])
    return x * x


@implements(np.power)
def _power(base: Any, exponent: Any) -> Any:
    base, exponent = _weak_or_array(base), _weak_or_array(exponent)
    dtype = _loop_dtypes(np.power, base, exponent)[-1]
    base = lifted(base, dtype)
    if not isinstance(exponent, Value) and np.ndim(exponent) == 0 and np.isrealobj(exponent):
        number = float(exponent)
        if dtype.kind in "iu" and number < 0:
            raise ValueError("Integers to negative integer powers are not allowed.")
        by_products = _COMPLEX_PRODUCT_POWERS if dtype.kind == "c" else _REAL_PRODUCT_POWERS
        if number.is_integer() and (int(number) in by_products or dtype.kind in "iu"):
            return _integer_power(base, int(exponent))
        if number == 0.5 and dtype.kind == "f":
            # NumPy takes the root of an array, but calls pow for a scalar.
            root = np.sqrt(base)
            return root if base.shape else np.where(base == -math.inf, math.inf, root + 0)
    return broadcasting("power", dtype, base, lifted(exponent, dtype))


def _integer_power(x: Any, exponent: int) -> Any:
    if exponent == 0:
        return np.ones_like(x)
    if exponent < 0:
        is_real = x.dtype.kind == "f"
        return _integer_power(1 / x, -exponent) if is_real else 1 / _integer_power(x, -exponent)
    power = x.copy()
    for digit in f"{exponent:b}"[1:]:
        power = power * power * x if digit == "1" else power * power
    return power


@implements(np.where)
def _where(condition: Any, *choices: Any) -> Any:
    if len(choices) != 2:
        refuse("np.where with a condition alone", "Give the two values to choose between.")
    x, y = map(_weak_or_array, choices)
    dtype = np.result_type(*(item if type(item) in WEAK_TYPES else item.dtype for item in (x, y)))
    return broadcasting("where", dtype, lifted(condition, bool), lifted(x, dtype), lifted(y, dtype))


@implements(np.clip)
def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    a = lifted(a).copy()
    for bound, limit in (
        (a_min, np.maximum),
        (min, np.maximum),
        (a_max, np.minimum),
        (max, np.minimum),
    ):
        a = a if bound is None else limit(a, bound)
    return a


@implements(np.real)
def _real(val: Value) -> Any:
    if val.dtype.kind != "c":
        return val
    return record("real", [val], val.shape, np.finfo(val.dtype).dtype).as_view_of(val)


@implements(np.imag)
def _imag(val: Value) -> Any:
    if val.dtype.kind != "c":
        return np.zeros_like(val)
    return record("imag", [val], val.shape, np.finfo(val.dtype).dtype).as_view_of(val)


@implements(np.angle)
def _angle(z: Value, deg: bool = False) -> Any:
    angle = np.arctan2(z.imag if z.dtype.kind == "c" else 0, z.real)
    return angle * (180 / math.pi) if deg else angle


@implements(np.astype)
def _astype(x: Value, dtype: Any, *, casting: Any = "unsafe", copy: bool = True) -> Any:
    dtype = np.dtype(dtype)
    if not is_supported(dtype):
        refuse(f"The dtype {dtype}", "Use booleans, integers, or floats of up to double precision.")
    if not np.can_cast(x.dtype, dtype, casting):
        raise TypeError(f"cannot cast from {x.dtype} to {dtype} by the rule {casting!r}")
    if dtype == x.dtype and not copy:
        return x
    if dtype.char == "e" and x.dtype.char != "e":
        x = _rounded_to_half(converted(x, np.float64))
    return converted(x, np.dtype(dtype.char)).copy()


def _rounded_to_half(x: Any) -> Any:
    """Adding a number whose last place is that of float16 rounds to that place."""
    half = np.finfo(np.float16)
    exponent = np.clip(exponent_of(abs(x)), half.minexp, half.maxexp)
    carrier = ldexp(literal(1.5, x.dtype), exponent + (np.finfo(x.dtype).nmant - half.nmant))
    rounded = x + carrier - carrier
    return np.where(abs(rounded) > float(half.max), x * math.inf, rounded)


def from_parts(real: Any, imag: Any) -> Any:
    return broadcasting("complex", np.result_type(real.dtype, np.complex64), real, imag)


def _partwise(kind: str, x: Value, real: Any) -> Any:
    return broadcasting(kind, x.dtype, x, lifted(real, np.finfo(x.dtype).dtype))


def times_real(x: Value, factor: Any) -> Any:
    return _partwise("scale", x, factor)


def over_real(x: Value, divisor: Any) -> Any:
    return _partwise("unscale", x, divisor)


def ldexp(x: Any, exponent: Any) -> Any:
    """``x * 2**exponent``, for a whole exponent that is held as a real."""
    return _partwise("ldexp", x, exponent)


def exponent_of(magnitude: Value) -> Any:
    """``floor(log2(magnitude))`` for normal numbers, and no more than their least for smaller."""
    return record("exponent", [magnitude], magnitude.shape, magnitude.dtype)


def unit_exponent(magnitude: Any) -> Any:
    """The exponent that brings a magnitude near 1 if its square needs that, and else 0."""
    limit = 2.0 ** (np.finfo(magnitude.dtype).maxexp // 4)
    is_extreme = (magnitude > limit) | (magnitude < 1 / limit) & (magnitude > 0)
    return np.where(is_extreme, exponent_of(magnitude), 0)


def squared_magnitude(x: Any) -> Any:
    return x.real * x.real + x.imag * x.imag if x.dtype.kind == "c" else x * x
