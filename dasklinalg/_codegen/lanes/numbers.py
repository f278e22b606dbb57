"""Numbers with one value per vector lane, so that scalar algorithms run on many items at once.

No operation here lets one lane see another, and products are fused into sums by a fixed rule
rather than at LLVM's discretion. That is why a result cannot depend on its neighbours.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from llvmlite import ir

from dasklinalg._codegen.llvm.builder import (
    INT64,
    Flag,
    Integer,
    Size,
    Traced,
    as_ir,
    builder,
    call_intrinsic,
)
from dasklinalg._common.contexts import setting

#: A `Real` or a `Complex`. Algorithms are written once for both.
Number = Any


@dataclass(frozen=True)
class Target:
    """What the algorithms may know about the processor that they are traced for."""

    #: Of all the registers that hold numbers.
    register_bytes: int = 256
    #: Of one of them.
    vector_bytes: int = 16
    #: Whether, in double precision, a root and a quotient take longer than a dozen products.
    has_slow_divider: bool = False
    #: Whether a product and a sum can share one rounding, in one instruction.
    has_fma: bool = False

    @property
    def has_vectors(self) -> bool:
        """Unlike a thread of a GPU."""
        return self.vector_bytes > 8


@dataclass(frozen=True)
class Format:
    """The real dtype and the number of lanes of the code that is being traced."""

    dtype: np.dtype[Any]
    count: int
    target: Target = Target()

    def holding(self, dtype: np.dtype[Any]) -> Format:
        """The format in which entries of this dtype are worked on and stored."""
        part_bytes = dtype.itemsize // (2 if dtype.kind == "c" else 1)
        return _format_of(part_bytes == 8, self.count, self.target)

    def with_one_lane(self) -> Format:
        return _format_of(self.bits == 64, 1, self.target)

    @property
    def limits(self) -> np.finfo[Any]:
        return np.finfo(self.dtype)

    @property
    def eps(self) -> float:
        return float(self.limits.eps)

    @property
    def safe_minimum(self) -> float:
        """Beside a number this large, whatever underflows is less than a rounding error."""
        return float(self.limits.tiny) / self.eps

    @property
    def bits(self) -> int:
        return 8 * self.dtype.itemsize

    @property
    def registers(self) -> int:
        """How many one real number takes."""
        return max(1, self.count * self.dtype.itemsize // self.target.vector_bytes)

    @functools.cached_property
    def scalar(self) -> ir.Type:
        return ir.DoubleType() if self.bits == 64 else ir.FloatType()

    @functools.cached_property
    def vector(self) -> ir.VectorType:
        return ir.VectorType(self.scalar, self.count)

    @functools.cached_property
    def integers(self) -> ir.VectorType:
        return ir.VectorType(ir.IntType(self.bits), self.count)


@functools.cache
def _format_of(is_double: bool, count: int, target: Target) -> Format:
    return Format(np.dtype(np.float64 if is_double else np.float32), count, target)


_format: ContextVar[Format] = ContextVar("format")


def lanes() -> Format:
    return _format.get()


def using(chosen: Format) -> setting[Any]:
    return setting(_format, chosen)


class _Splat(ir.Constant):
    """LLVM's short form, which takes far less time to write and to parse than every lane would."""

    def __init__(self, vector: ir.VectorType, value: float) -> None:
        self.type, self.constant = vector, vector.element(value)
        self.repeats = self.constant

    def _get_reference(self) -> str:
        return f"splat ({self.constant})"


def splat(vector: ir.VectorType, value: float) -> ir.Constant:
    return _Splat(vector, value)


def shuffle(first: ir.Value, second: ir.Value, order: Sequence[int]) -> ir.Value:
    indices = ir.VectorType(ir.IntType(32), len(order))(list(order))
    return builder().shuffle_vector(first, second, indices)


def joined(pieces: Sequence[ir.Value]) -> ir.Value:
    """One vector of these, whose number is a power of two."""
    while len(pieces) > 1:
        both = range(2 * pieces[0].type.count)
        pieces = [shuffle(pieces[i], pieces[i + 1], both) for i in range(0, len(pieces), 2)]
    return pieces[0]


def elementwise(function: str, *arguments: Real) -> Real:
    name = f"llvm.{function}.v{lanes().count}f{lanes().bits}"
    return Real(call_intrinsic(name, lanes().vector, *(x.ir for x in arguments)))


class Mask(Flag):
    """A truth value for each lane."""

    @classmethod
    def none(cls) -> Self:
        return cls(ir.Constant(ir.VectorType(ir.IntType(1), lanes().count), None))

    def any(self) -> Flag:
        name = f"llvm.vector.reduce.or.v{lanes().count}i1"
        return Flag(call_intrinsic(name, ir.IntType(1), self.ir))


def real(value: Real | float | Size) -> Real:
    """The same value in every lane. Counts and indices are held as reals too, exactly."""
    if isinstance(value, Real):
        return value
    if isinstance(value, (int, float)):
        return Real(splat(lanes().vector, float(value)))
    return Real(in_every_lane(builder().sitofp(as_ir(value), lanes().scalar)))


def common_index(x: Real) -> Integer:
    """The whole number that every lane holds."""
    return Integer(builder().fptosi(builder().extract_element(x.ir, as_ir(0)), INT64))


def in_every_lane(scalar: ir.Value) -> ir.Value:
    """Like a `splat`, the vector remembers what it ``repeats``."""
    vector = ir.VectorType(scalar.type, lanes().count)
    first = builder().insert_element(vector(ir.Undefined), scalar, as_ir(0))
    every = builder().shuffle_vector(
        first, first, ir.VectorType(ir.IntType(32), vector.count)(None)
    )
    every.repeats = scalar
    return every


def _comparison(operator: str) -> Callable[[Real, Real | float | Size], Mask]:
    return lambda self, other: Mask(builder().fcmp_ordered(operator, self.ir, real(other).ir))


class Real(Traced):
    """A real number in each lane. Comparisons with NaN are false."""

    #: Set on a product, so that adding it to something rounds only once.
    _factors: tuple[Real, Real] | None = None

    def __add__(self, other: Real | float) -> Real:
        other = real(other)
        if other._factors:
            return elementwise("fmuladd", *other._factors, self)
        if self._factors:
            return elementwise("fmuladd", *self._factors, other)
        return Real(builder().fadd(self.ir, other.ir))

    def __neg__(self) -> Real:
        if self._factors:
            return -self._factors[0] * self._factors[1]
        return Real(builder().fneg(self.ir))

    def __sub__(self, other: Real | float) -> Real:
        return self + -real(other)

    def __mul__(self, other: Number) -> Number:
        if isinstance(other, Complex):
            return other * self
        other = real(other)
        product = Real(builder().fmul(self.ir, other.ir))
        product._factors = (self, other)
        return product

    def __truediv__(self, other: Real | float) -> Real:
        return Real(builder().fdiv(self.ir, real(other).ir))

    def __rtruediv__(self, other: float) -> Real:
        return real(other) / self

    def __abs__(self) -> Real:
        return elementwise("fabs", self)

    __rmul__ = __mul__
    __lt__ = _comparison("<")
    __le__ = _comparison("<=")
    __gt__ = _comparison(">")
    __ge__ = _comparison(">=")
    __eq__ = _comparison("==")  # type: ignore[assignment]
    __ne__ = _comparison("!=")  # type: ignore[assignment]

    @property
    def literal(self) -> float | None:
        """Its value, if that is compiled in."""
        return self.ir.constant.constant if isinstance(self.ir, _Splat) else None

    @property
    def real(self) -> Real:
        return self

    def conj(self) -> Real:
        return self

    def abs1(self) -> Real:
        return abs(self)

    def abs2(self) -> Real:
        return self * self


class Complex(Traced):
    """A complex number in each lane, as one vector of real parts and one of imaginary parts."""

    _factors: tuple[Complex, Complex] | None = None

    def __init__(self, real_part: Real | float, imag_part: Real | float = 0.0) -> None:
        self.real, self.imag = real(real_part), real(imag_part)

    @property
    def parts(self) -> Sequence[ir.Value]:
        return self.real.ir, self.imag.ir

    @classmethod
    def from_parts(cls, parts: Sequence[ir.Value]) -> Self:
        return cls(*map(Real, parts))

    def __add__(self, other: Number) -> Complex:
        if not isinstance(other, Complex):
            return Complex(self.real + other, self.imag)
        if other._factors:
            x, y = other._factors
            return Complex(
                self.real + x.real * y.real - x.imag * y.imag,
                self.imag + x.real * y.imag + x.imag * y.real,
            )
        return Complex(self.real + other.real, self.imag + other.imag)

    def __neg__(self) -> Complex:
        if self._factors:
            return -self._factors[0] * self._factors[1]
        return Complex(-self.real, -self.imag)

    def __sub__(self, other: Number) -> Complex:
        return self + -other

    def __mul__(self, other: Number) -> Complex:
        if not isinstance(other, Complex):
            return Complex(self.real * other, self.imag * other)
        product = Complex(
            self.real * other.real - self.imag * other.imag,
            self.real * other.imag + self.imag * other.real,
        )
        product._factors = (self, other)
        return product

    __rmul__ = __mul__

    def __truediv__(self, other: Number) -> Complex:
        return self * (1.0 / other)

    def __rtruediv__(self, other: float) -> Complex:
        scale = normalizer(maximum(abs(self.real), abs(self.imag)))
        scaled = self * scale
        return scaled.conj() * (other / scaled.abs2() * scale)

    def __abs__(self) -> Real:
        scale = normalizer(maximum(abs(self.real), abs(self.imag)))
        return sqrt((self * scale).abs2()) / scale

    def conj(self) -> Complex:
        return Complex(self.real, -self.imag)

    def abs1(self) -> Real:
        """``|re| + |im|``, the cheap magnitude by which LAPACK chooses pivots."""
        return abs(self.real) + abs(self.imag)

    def abs2(self) -> Real:
        return self.real * self.real + self.imag * self.imag


def where(mask: Mask, if_true: Number, if_false: Number) -> Number:
    if isinstance(if_true, Complex) or isinstance(if_false, Complex):
        x, y = (z if isinstance(z, Complex) else Complex(z) for z in (if_true, if_false))
        return Complex(where(mask, x.real, y.real), where(mask, x.imag, y.imag))
    return Real(builder().select(mask.ir, real(if_true).ir, real(if_false).ir))


def sqrt(x: Real) -> Real:
    return elementwise("sqrt", x)


def maximum(x: Real, y: Real | float) -> Real:
    return where(x > y, x, y)


def minimum(x: Real, y: Real | float) -> Real:
    return where(x < y, x, y)


def is_nan(x: Number) -> Mask:
    return Mask(builder().fcmp_unordered("uno", x.parts[0], x.parts[-1]))


def bits_of(x: Real) -> ir.Value:
    return builder().bitcast(x.ir, lanes().integers)


def from_bits(integers: ir.Value) -> Real:
    return Real(builder().bitcast(integers, lanes().vector))


def larger_magnitude(magnitude: Real, x: Number) -> Real:
    """The largest of ``magnitude`` and the parts of ``x``, where NaN beats even infinity.

    Compared as integers, magnitudes come in exactly that order.
    """
    name = f"llvm.smax.v{lanes().count}i{lanes().bits}"
    largest = bits_of(magnitude)
    for part in x.parts:
        largest = call_intrinsic(name, lanes().integers, largest, bits_of(abs(Real(part))))
    return from_bits(largest)


def inverse_sqrt(x: Real) -> Real:
    """``1 / sqrt(x)`` for a normal ``x``, to within an ulp, from products alone."""
    # The bits of a float are nearly its logarithm, so halving them gives a guess within 3.5 %.
    limits, code = lanes().limits, builder()
    bias = int((1.5 * (limits.maxexp - 1) - 0.0675) * 2**limits.nmant)
    half = code.lshr(bits_of(x), splat(lanes().integers, 1))
    y = from_bits(code.sub(splat(lanes().integers, bias), half))
    # The answer is y / sqrt(1 - e). Its binomial series, cut short, gives 13 bits and then 63.
    for series in ((1 / 2, 3 / 8), (1 / 2, 3 / 8, 5 / 16, 35 / 128)):
        e = real(1) - x * y * y
        correction = real(series[-1])
        for coefficient in reversed(series[:-1]):
            correction = correction * e + coefficient
        y = y * e * correction + y
    return y


def exponent_of(magnitude: Real) -> Real:
    """``floor(log2(magnitude))`` for normal numbers; one below their range for the rest."""
    limits = lanes().limits
    biased = builder().lshr(bits_of(magnitude), splat(lanes().integers, limits.nmant))
    # Put into the mantissa of 2**nmant, an integer becomes a float on every instruction set.
    carrier = 2.0**limits.nmant
    return from_bits(builder().or_(biased, bits_of(real(carrier)))) - (carrier + limits.maxexp - 1)


def clamp_exponent(exponent: Real) -> Real:
    """The nearest exponent whose power of two, and the reciprocal of that, are normal."""
    return minimum(maximum(exponent, lanes().limits.minexp), -lanes().limits.minexp)


def power_of_two(exponent: Real) -> Real:
    limits = lanes().limits
    carried = bits_of(clamp_exponent(exponent) + (2.0**limits.nmant + limits.maxexp - 1))
    return from_bits(builder().shl(carried, splat(lanes().integers, limits.nmant)))


def normalizer(magnitude: Real, target_exponent: int = 0) -> Real:
    """The power of two that brings ``magnitude`` nearest to ``2**target_exponent``."""
    return power_of_two(real(target_exponent) - exponent_of(magnitude))


def powers_of_two(exponent: Real) -> list[Real]:
    """Factors whose product is ``2**exponent``. Three reach from any number to any other."""
    factors = []
    for _ in range(3):
        factors.append(power_of_two(exponent))
        exponent = exponent - clamp_exponent(exponent)
    return factors


def ldexp(x: Number, exponent: Real) -> Number:
    """``x * 2**exponent``."""
    return math.prod(powers_of_two(exponent), start=x)


def rounded(x: Number) -> Number:
    """The same number, but no sum that takes it is fused with the product that made it."""
    return type(x).from_parts(x.parts)
