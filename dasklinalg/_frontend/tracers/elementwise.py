"""Arithmetic, comparisons and elementary functions, with NumPy's dtypes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dasklinalg._common.dtypes import is_supported
from dasklinalg._frontend.tracers.aliasing import Recast
from dasklinalg._frontend.tracers.arranging import check_castable
from dasklinalg._frontend.tracers.constants import (
    WEAK_TYPES,
    any_length,
    converted,
    known_array,
    lifted,
    literal,
)
from dasklinalg._frontend.tracers.integers import checked, widened
from dasklinalg._frontend.tracers.padding import same_places
from dasklinalg._frontend.tracers.ragged import entrywise
from dasklinalg._frontend.tracers.registry import Labels, Masks, Padding, implements
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._frontend.tracers.values import Value, emit
from dasklinalg._ir.kinds import HALF_POWERS

_ARITHMETIC = "add subtract multiply divide negative remainder floor_divide maximum minimum"
_SHIFTS = "left_shift right_shift"
_COMPARISONS = "less less_equal greater greater_equal equal not_equal"
_BITS = "bitwise_and bitwise_or bitwise_xor invert"
#: These cannot leave the range of their dtype, so short integers stay short in them.
_CLOSED = frozenset(f"{_COMPARISONS} {_BITS} maximum minimum sign floor conjugate".split())
_FUNCTIONS = (
    "absolute sign floor sqrt hypot exp expm1 log log1p log2 log10 sin cos tan tanh "
    "arcsin arccos arctan arctan2 isnan isfinite conjugate rint copysign"
)
_MASKS = dict.fromkeys(("isnan", "isfinite"), Masks.SEEN) | dict.fromkeys(
    ("divide", "floor_divide", "remainder", "sqrt", "log", "log2", "log10", "arcsin", "arccos"),
    Masks.WIDENED,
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
    return emit(kind, inputs, shape, dtype)


def _weak_or_array(item: Any) -> Any:
    return (
        item
        if type(item) in (*WEAK_TYPES, bool) or isinstance(item, np.number)
        else known_array(item)
    )


def weak_type(item: Any) -> Any:
    """The class of one of Python's numbers, or else the dtype."""
    if type(item) in WEAK_TYPES:
        return type(item)
    if getattr(item, "is_python", False) is True and item.dtype.kind != "b":
        return {"f": float, "c": complex}.get(item.dtype.kind, int)
    return np.dtype(bool if type(item) is bool else item.dtype.char)


def common_type(*items: Any) -> np.dtype[Any]:
    kinds = map(weak_type, items)
    return np.result_type(*(kind if isinstance(kind, np.dtype) else kind(0) for kind in kinds))


def loop_dtypes(ufunc: np.ufunc, *items: Any) -> tuple[np.dtype[Any], ...]:
    kinds = list(map(weak_type, items))
    if not any(isinstance(kind, np.dtype) for kind in kinds):
        kinds = list(map(np.dtype, kinds))
    return ufunc.resolve_dtypes((*kinds, None))


def _ufunc(ufunc: np.ufunc) -> Callable[..., Any]:
    name = ufunc.__name__
    is_comparison = name in _COMPARISONS.split()

    def apply(*items: Any) -> Any:
        items = tuple(map(_weak_or_array, items))
        if not is_comparison:
            items = widened(items, is_closed=name in _CLOSED)
        *dtypes, result = loop_dtypes(ufunc, *items)
        if is_comparison and dtypes[0].kind in "iu":
            dtypes = [_holding_both(*items)] * 2
            if dtypes[0].kind == "f":
                return _compared_beyond_int64(ufunc, items)
        inputs = list(map(_operand_of_kernel(items), items, dtypes))
        if name in _OF_WHOLE_NUMBERS and dtypes[0].kind in "biu":
            return converted(_OF_WHOLE_NUMBERS[name](inputs[0]), result)
        if name == "conjugate" and result.kind != "c":
            return inputs[0].copy()
        if name.startswith("greater"):
            return broadcasting(name.replace("greater", "less"), result, *reversed(inputs))
        return checked(broadcasting(name, result, *inputs), ufunc, inputs)

    return apply


def _operand_of_kernel(items: Sequence[Any]) -> Callable[[Any, Any], Any]:
    """Beside a counter, an integer is most likely part of an index, and so is compiled in."""
    is_counting = all(weak_type(item) is int for item in items)
    return lambda x, dtype: (
        literal(np.array(x, dtype), dtype) if is_counting and type(x) is int else lifted(x, dtype)
    )


def _holding_both(*integers: Any) -> np.dtype[Any]:
    """NumPy compares integers by their values, even one that the other's dtype cannot hold."""
    dtypes = [np.min_scalar_type(x) if type(x) in (int, bool) else x.dtype for x in integers]
    if all(x.dtype != np.uint64 if hasattr(x, "dtype") else abs(x) < 2**63 for x in integers):
        dtypes = [np.dtype(np.int64) if dtype == np.uint64 else dtype for dtype in dtypes]
    return np.result_type(*(np.float64 if dtype.kind == "O" else dtype for dtype in dtypes))


def _compared_beyond_int64(ufunc: np.ufunc, integers: Sequence[Any]) -> Any:
    """No integer dtype holds both. But where they round alike, neither is negative."""
    for place, item in enumerate(integers):
        if type(item) is int and not 0 <= item < 2**64:
            end = math.inf if item > 0 else -math.inf
            return ufunc(*integers[:place], end, *integers[place + 1 :])
    x, y = (lifted(item, np.float64) for item in integers)
    exact = ufunc(*(converted(lifted(item), np.uint64) for item in integers))
    return (x == y) & exact | (x != y) & ufunc(x, y)


def _logical(on_bits: np.ufunc) -> Callable[..., Any]:
    return lambda *items: on_bits(*(lifted(item, bool) for item in items))


for _name in f"{_ARITHMETIC} {_SHIFTS} {_COMPARISONS} {_BITS} {_FUNCTIONS}".split():
    implements(getattr(np, _name), masks=_MASKS.get(_name, Masks.USUAL))(_ufunc(getattr(np, _name)))
for _name in "and", "or", "xor":
    implements(getattr(np, f"logical_{_name}"))(_logical(getattr(np, f"bitwise_{_name}")))
implements(np.logical_not)(_logical(np.invert))


@implements(np.positive)
def _positive(x: Value) -> Any:
    return converted(x, loop_dtypes(np.positive, x)[0]).copy()


@implements(np.square, masks=Masks.WIDENED)
def _square(x: Value) -> Any:
    (x,) = widened([x])
    x = converted(x, loop_dtypes(np.square, x)[0]).copy()
    return x * x


@implements(np.power, masks=Masks.WIDENED)
def _power(base: Any, exponent: Any) -> Any:
    base, exponent = widened([_weak_or_array(base), _weak_or_array(exponent)])
    dtype = loop_dtypes(np.power, base, exponent)[-1]
    base = lifted(base, dtype).copy()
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
        if number in HALF_POWERS and dtype.kind == "f":
            exponent = literal(number, dtype)
    exponent = lifted(exponent, dtype)
    if dtype.kind == "i":
        fail_where((exponent < 0).any(), ValueError, "an integer has a negative integer power")
        exponent = np.maximum(exponent, 0)
    return checked(broadcasting("power", dtype, base, exponent), np.power, [base, exponent])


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


def _entrywise_choice(where: Any, condition: Any, *choices: Any) -> Any:
    return entrywise(where, condition, *choices) if choices else where(condition)


@implements(np.where, padding=_entrywise_choice, makes_array=True)
def _where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return np.nonzero(any_length(condition))
    x, y = widened(list(map(_weak_or_array, choices)), is_closed=True)
    dtype = common_type(x, y)
    return broadcasting("where", dtype, lifted(condition, bool), lifted(x, dtype), lifted(y, dtype))


@implements(np.clip, padding=Padding.OWN, masks=Masks.ENTRYWISE, labels=Labels.KEPT)
def _clip(
    a: Any,
    a_min: Any = None,
    a_max: Any = None,
    out: Any = None,
    *,
    min: Any = None,
    max: Any = None,
) -> Any:
    low, high = min if a_min is None else a_min, max if a_max is None else a_max
    result = any_length(a).copy()
    if low is not None:
        result = np.maximum(result, low)
    if high is not None:
        result = np.minimum(result, high)
    return result if out is None else np.positive(result, out=out)


@implements(np.real, padding=same_places, masks=Masks.KEPT, labels=Labels.KEPT)
def _real(val: Value) -> Any:
    if val.dtype.kind != "c":
        return val
    return _part_of("real", val, lambda new: from_parts(new, val.imag))


@implements(np.imag, padding=same_places, masks=Masks.KEPT, labels=Labels.KEPT)
def _imag(val: Value) -> Any:
    if val.dtype.kind != "c":
        return np.zeros_like(val)
    return _part_of("imag", val, lambda new: from_parts(val.real, new))


def _part_of(kind: str, z: Value, restore: Callable[[Value], Any]) -> Any:
    def read() -> Any:
        return emit(kind, [z], z.shape, np.finfo(z.dtype).dtype)

    return read() if z.is_scalar else Recast(z, read, restore)


@implements(np.angle, padding=Padding.OWN)
def _angle(z: Value, deg: bool = False) -> Any:
    angle = np.arctan2(z.imag if z.dtype.kind == "c" else 0, z.real)
    return angle * (180 / math.pi) if deg else angle


@implements(np.astype, padding=same_places, masks=Masks.CONVERTED, labels=Labels.KEPT)
def _astype(x: Value, dtype: Any, *, casting: Any = "unsafe", copy: bool = True) -> Any:
    dtype = np.dtype(dtype)
    if not is_supported(dtype):
        refuse(f"The dtype {dtype}", "Use booleans, integers, or floats of up to double precision.")
    check_castable([x], dtype, casting)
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
    return emit("exponent", [magnitude], magnitude.shape, magnitude.dtype)


def unit_exponent(magnitude: Any) -> Any:
    """The exponent that brings a magnitude near 1 if its square needs that, and else 0."""
    limit = 2.0 ** (np.finfo(magnitude.dtype).maxexp // 4)
    is_extreme = (magnitude > limit) | (magnitude < 1 / limit) & (magnitude > 0)
    return np.where(is_extreme, exponent_of(magnitude), 0)


def squared_magnitude(x: Any) -> Any:
    return x.real * x.real + x.imag * x.imag if x.dtype.kind == "c" else x * x
