"""Each elementwise step, for each kind of dtype, with NumPy's answers for NaN, Inf and zero."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from dasklinalg._codegen.lanes import numbers
from dasklinalg._codegen.lanes.entries import Entry
from dasklinalg._codegen.lanes.fallback import fall_back
from dasklinalg._codegen.lanes.functions import complex as on_complex
from dasklinalg._codegen.lanes.functions import real as on_reals
from dasklinalg._codegen.lanes.integers import LaneInteger, resized
from dasklinalg._codegen.lanes.numbers import (
    Complex,
    Mask,
    Real,
    is_nan,
    lanes,
    real,
    using,
    where,
)
from dasklinalg._codegen.llvm.builder import Cell, at_run_time, builder, span

_Table = dict[str, Callable[..., Entry]]


def number(value: Any, dtype: np.dtype[Any]) -> Entry:
    """The same value in every lane."""
    with using(lanes().holding(dtype)):
        if dtype.kind == "b":
            return ~Mask.none() if value else Mask.none()
        if dtype.kind in "iu":
            return LaneInteger.of(int(value), dtype)
        return (
            Complex(float(value.real), float(value.imag))
            if dtype.kind == "c"
            else real(float(value))
        )


def select(mask: Mask, if_true: Entry, if_false: Entry) -> Entry:
    pairs = zip(if_true.parts, if_false.parts, strict=True)
    return type(if_true).from_parts([builder().select(mask.ir, x, y) for x, y in pairs])


def apply(kind: str, dtype: np.dtype[Any], *entries: Entry) -> Entry:
    """``dtype`` is that of the first entry. Every step rounds, as it does in NumPy."""
    with using(lanes().holding(dtype)):
        return numbers.rounded(_TABLES[dtype.kind][kind](*entries))


def converted(x: Entry, old: np.dtype[Any], new: np.dtype[Any]) -> Entry:
    if new.kind == "b":
        return apply("not_equal", old, x, number(0, old))
    with using(lanes().holding(new)):
        if old.kind in "fc" and new.kind in "fc":
            change = builder().fpext if lanes().bits == 64 else builder().fptrunc
            parts = [Real(change(part, lanes().vector)) for part in x.parts]
            return Complex(*parts) if new.kind == "c" else parts[0]
        if old.kind == "b":
            return select(x, number(1, new), number(0, new))
        if new.kind in "fc":
            part = x.as_real(is_signed=old.kind == "i")
            return Complex(part) if new.kind == "c" else part
    if old.kind == "f":
        x, old = _truncated(x, old, new)
    return LaneInteger(resized(x.ir, 8 * new.itemsize, is_signed=old.kind == "i"))


def _truncated(
    x: Real, old: np.dtype[Any], new: np.dtype[Any]
) -> tuple[LaneInteger, np.dtype[Any]]:
    """What does not fit becomes the least integer, as NumPy makes it on x86."""
    signed: np.dtype[Any] = np.dtype(np.int32 if np.can_cast(new, np.int32) else np.int64)
    with using(lanes().holding(old)):
        fits = abs(x) < -float(np.iinfo(signed).min)
        if new.kind == "u":
            fall_back(~fits)
        return LaneInteger.of_whole_real(x, signed).replaced(~fits, np.iinfo(signed).min), signed


def _extreme(is_beyond: Callable[[Entry, Entry], Mask]) -> Callable[..., Entry]:
    return lambda x, y: select(is_beyond(x, y) | is_nan(x), x, y)


def _precedes(x: Complex, y: Complex, on_a_tie: Callable[[Real, Real], Mask] = operator.lt) -> Mask:
    by_real_parts = (x.real < y.real) & ~is_nan(x.imag) & ~is_nan(y.imag)
    return by_real_parts | (x.real == y.real) & on_a_tie(x.imag, y.imag)


def _by_name(module: Any, names: str) -> _Table:
    return {name: getattr(module, name) for name in names.split()}


_FLOATING: _Table = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "negative": operator.neg,
    "scale": operator.mul,
    "ldexp": numbers.ldexp,
    "isnan": is_nan,
}

_REAL: _Table = {
    **_FLOATING,
    **_by_name(on_reals, "floor rint copysign hypot exp expm1 log log1p log2 log10 power"),
    **_by_name(on_reals, "tan tanh arcsin arccos arctan2"),
    "divide": operator.truediv,
    "unscale": operator.truediv,
    "floor_divide": lambda x, y: on_reals.quotient_and_remainder(x, y)[0],
    "remainder": lambda x, y: on_reals.quotient_and_remainder(x, y)[1],
    "less": operator.lt,
    "less_equal": operator.le,
    "equal": operator.eq,
    "not_equal": lambda x, y: ~(x == y),
    "maximum": _extreme(operator.gt),
    "minimum": _extreme(operator.lt),
    "absolute": abs,
    # NaN is dealt with last, so that LLVM can drop that where a later step replaces it.
    "sign": lambda x: where(is_nan(x), x, where(x != 0, on_reals.copysign(1, x), 0)),
    "sqrt": numbers.sqrt,
    "sin": lambda x: on_reals.sin_and_cos(x)[0],
    "cos": lambda x: on_reals.sin_and_cos(x)[1],
    "arctan": lambda x: on_reals.arctan2(x, real(1)),
    "isfinite": on_reals.is_finite,
    "exponent": numbers.exponent_of,
    "complex": Complex,
}

_ORDINARY = _by_name(
    on_complex, "sign sqrt exp expm1 log log1p power sin cos tan tanh arcsin arccos arctan"
)

_COMPLEX: _Table = {
    **_FLOATING,
    **{name: on_complex.with_fallback(function) for name, function in _ORDINARY.items()},
    "log2": on_complex.with_fallback(lambda z: on_complex.log(z) * (1 / math.log(2))),
    "log10": on_complex.with_fallback(lambda z: on_complex.log(z) * (1 / math.log(10))),
    "divide": on_complex.divide,
    "unscale": lambda z, x: Complex(z.real / x, z.imag / x),
    "less": _precedes,
    "less_equal": lambda x, y: _precedes(x, y, operator.le),
    "equal": lambda x, y: (x.real == y.real) & (x.imag == y.imag),
    "not_equal": lambda x, y: ~((x.real == y.real) & (x.imag == y.imag)),
    "maximum": _extreme(lambda x, y: _precedes(y, x, operator.le)),
    "minimum": _extreme(lambda x, y: _precedes(x, y, operator.le)),
    "absolute": lambda z: on_reals.hypot(z.real, z.imag),
    "isfinite": lambda z: on_reals.is_finite(z.real) & on_reals.is_finite(z.imag),
    "conjugate": Complex.conj,
    "rint": lambda z: Complex(on_reals.rint(z.real), on_reals.rint(z.imag)),
    "real": operator.attrgetter("real"),
    "imag": operator.attrgetter("imag"),
}


def _differs(x: Mask, y: Mask) -> Mask:
    return Mask(builder().xor(x.ir, y.ir))


_BOOLEAN: _Table = {
    **dict.fromkeys(("add", "maximum", "bitwise_or"), operator.or_),
    **dict.fromkeys(("multiply", "minimum", "bitwise_and"), operator.and_),
    **dict.fromkeys(("not_equal", "bitwise_xor"), _differs),
    "equal": lambda x, y: ~_differs(x, y),
    "less": lambda x, y: ~x & y,
    "less_equal": lambda x, y: ~x | y,
    "invert": operator.invert,
    "absolute": lambda x: x,
}


def _divmod(x: LaneInteger, y: LaneInteger, is_signed: bool) -> tuple[LaneInteger, LaneInteger]:
    """Rounding down, and zero for a zero divisor. The processor traps on that, and may on -1."""
    is_zero = y.compared("==", 0)
    negates = y.compared("==", -1) if is_signed else Mask.none()
    divisor = y.replaced(is_zero | negates, 1)
    quotient = x.combined("sdiv" if is_signed else "udiv", divisor)
    left = x.combined("sub", quotient.combined("mul", divisor))
    if is_signed:
        goes_below = left.compared("!=", 0) & left.combined("xor", y).compared("<", 0)
        quotient = quotient.replaced(goes_below, quotient.combined("sub", 1))
        left = left.replaced(goes_below, left.combined("add", y))
    return quotient.replaced(negates, x.combined("mul", -1)).replaced(is_zero, 0), left


def _whole_power(x: LaneInteger, exponent: LaneInteger, is_signed: bool) -> LaneInteger:
    fall_back(exponent.compared("<", 0, is_signed))
    power, square, bits = Cell(x.combined("and_", 0).combined("or_", 1)), Cell(x), Cell(exponent)
    for _ in span(at_run_time(x.ir.type.element.width)):
        is_set = bits.value.combined("and_", 1).compared("!=", 0)
        power.value = power.value.replaced(is_set, power.value.combined("mul", square.value))
        square.value = square.value.combined("mul", square.value)
        bits.value = bits.value.combined("lshr", 1)
    return power.value


def _shifted(instruction: str, x: LaneInteger, count: LaneInteger) -> LaneInteger:
    """LLVM leaves a shift by the whole width undefined. NumPy shifts every bit out."""
    width = x.ir.type.element.width
    is_too_far = count.compared(">=", width, is_signed=False)
    shifted = x.combined(instruction, count.replaced(is_too_far, width - 1))
    return shifted if instruction == "ashr" else shifted.replaced(is_too_far, 0)


def _integers(is_signed: bool) -> _Table:
    instructions = {"add": "add", "subtract": "sub", "multiply": "mul", "bitwise_xor": "xor"}
    instructions |= {"bitwise_and": "and_", "bitwise_or": "or_"}
    symbols = {"less": "<", "less_equal": "<=", "equal": "==", "not_equal": "!="}

    def combine(instruction: str, x: LaneInteger, y: LaneInteger) -> LaneInteger:
        return x.combined(instruction, y)

    def compare(symbol: str, x: LaneInteger, y: LaneInteger | int) -> Mask:
        return x.compared(symbol, y, is_signed)

    return {
        **{name: functools.partial(combine, what) for name, what in instructions.items()},
        **{name: functools.partial(compare, what) for name, what in symbols.items()},
        "negative": lambda x: x.combined("mul", -1),
        "invert": lambda x: x.combined("xor", -1),
        "maximum": lambda x, y: x.replaced(compare("<", x, y), y),
        "minimum": lambda x, y: x.replaced(compare(">", x, y), y),
        "absolute": lambda x: x.replaced(compare("<", x, 0), x.combined("mul", -1)),
        "sign": lambda x: x.replaced(compare("<", x, 0), -1).replaced(compare(">", x, 0), 1),
        "floor_divide": lambda x, y: _divmod(x, y, is_signed)[0],
        "remainder": lambda x, y: _divmod(x, y, is_signed)[1],
        "left_shift": lambda x, y: _shifted("shl", x, y),
        "right_shift": lambda x, y: _shifted("ashr" if is_signed else "lshr", x, y),
        "power": functools.partial(_whole_power, is_signed=is_signed),
    }


_TABLES = {"f": _REAL, "c": _COMPLEX, "b": _BOOLEAN, "i": _integers(True), "u": _integers(False)}
