"""Elementary functions of complex numbers, by Kahan's formulas where the plain ones cancel.

They are written for ordinary numbers. `with_fallback` leaves the rest to array code.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from dasklinalg._codegen.lanes.fallback import fall_back
from dasklinalg._codegen.lanes.functions import real as on_reals
from dasklinalg._codegen.lanes.functions.real import arctan2, copysign, fused, is_finite
from dasklinalg._codegen.lanes.numbers import (
    Complex,
    Mask,
    is_nan,
    lanes,
    larger_magnitude,
    maximum,
    minimum,
    real,
    rounded,
    where,
)
from dasklinalg._codegen.lanes.numbers import sqrt as real_sqrt


def with_fallback(formula: Callable[..., Complex]) -> Callable[..., Complex]:
    """Missing data, whose parts are both NaN, is the one special case that stays in the kernel."""

    def function(z: Complex, *others: Complex) -> Complex:
        limit, result = 2.0 ** (lanes().limits.maxexp // 4), formula(z, *others)
        is_ordinary = is_finite(result.real) & is_finite(result.imag)
        for argument in z, *others:
            size = larger_magnitude(real(0), argument)
            is_ordinary &= (size < limit) & ((size > 1 / limit) | (size == 0))
        is_missing = Mask.none() if others else is_nan(z.real) & is_nan(z.imag)
        fall_back(~is_ordinary & ~is_missing)
        return where(is_missing, z, result)

    return function


def divide(a: Complex, b: Complex) -> Complex:
    """Smith's division, as in NumPy."""
    is_steep = ~(abs(b.real) >= abs(b.imag))
    # Turning both by a right angle makes the real part of the divisor the larger.
    a, b = (where(is_steep, Complex(z.imag, -z.real), z) for z in (a, b))
    ratio = b.imag / b.real
    numerator = Complex(a.real + rounded(a.imag * ratio), a.imag - rounded(a.real * ratio))
    quotient = numerator * (1.0 / (b.real + rounded(b.imag * ratio)))
    return where((b.real == 0) & (b.imag == 0), a * math.inf, quotient)


def sign(z: Complex) -> Complex:
    size = on_reals.hypot(z.real, z.imag)
    return where(size == 0, 0, Complex(z.real / size, z.imag / size))


def sqrt(z: Complex) -> Complex:
    larger = real_sqrt((real_sqrt(z.abs2()) + abs(z.real)) * 0.5)
    smaller = where(larger == 0, 0, abs(z.imag) / (larger + larger))
    is_left = z.real < 0
    return Complex(
        where(is_left, smaller, larger), copysign(where(is_left, larger, smaller), z.imag)
    )


def exp(z: Complex) -> Complex:
    sine, cosine = on_reals.sin_and_cos(z.imag)
    return Complex(cosine, sine) * on_reals.exp(z.real)


def expm1(z: Complex) -> Complex:
    sine, cosine = on_reals.sin_and_cos(z.imag)
    one_less_cosine = where(cosine > 0.5, sine * sine / (cosine + 1.0), real(1) - cosine)
    return Complex(on_reals.expm1(z.real) * cosine - one_less_cosine, on_reals.exp(z.real) * sine)


def log(z: Complex) -> Complex:
    small, large = minimum(abs(z.real), abs(z.imag)), maximum(abs(z.real), abs(z.imag))
    near_one = on_reals.log1p(fused(small, small, fused(large, large, -1)))
    twice = where((large > 0.7) & (large < 1.5), near_one, on_reals.log(z.abs2()))
    return Complex(twice * 0.5, arctan2(z.imag, z.real))


def log1p(z: Complex) -> Complex:
    x, y, far = z.real, z.imag, log(z + 1.0)
    near = on_reals.log1p(fused(x, x, fused(y, y, x + x))) * 0.5
    fall_back((z + 1.0).abs2() < lanes().safe_minimum)
    return Complex(where((z.abs2() < 0.5) & (x > -0.3), near, far.real), far.imag)


def power(z: Complex, exponent: Complex) -> Complex:
    return exp(rounded(exponent * log(z)))


def sin(z: Complex) -> Complex:
    (sine, cosine), (sinh, cosh) = on_reals.sin_and_cos(z.real), on_reals.sinh_and_cosh(z.imag)
    return Complex(sine * cosh, cosine * sinh)


def cos(z: Complex) -> Complex:
    (sine, cosine), (sinh, cosh) = on_reals.sin_and_cos(z.real), on_reals.sinh_and_cosh(z.imag)
    return Complex(cosine * cosh, -sine * sinh)


def tanh(z: Complex) -> Complex:
    """``(sinh x cosh x + 1j sin y cos y) / (sinh(x)**2 + cos(y)**2)``, by ``t = expm1(2 x)``."""
    (sine, cosine), t = on_reals.sin_and_cos(z.imag), on_reals.expm1(abs(z.real) * 2.0)
    factor = rounded(cosine * (t * 4.0 + 4.0))
    divisor = fused(t, t, factor * cosine)
    fall_back(divisor == math.inf)
    return Complex(copysign(fused(t, t, t + t) / divisor, z.real), factor * sine / divisor)


def tan(z: Complex) -> Complex:
    mirrored = tanh(Complex(z.imag, z.real))
    return Complex(mirrored.imag, mirrored.real)


def _roots(z: Complex) -> tuple[Complex, Complex]:
    fall_back((abs(z.real) == 1) & (z.imag.abs2() < lanes().safe_minimum) & (z.imag != 0))
    return sqrt(Complex(real(1) - z.real, -z.imag)), sqrt(z + 1.0)


def arcsin(z: Complex) -> Complex:
    less, more = _roots(z)
    return Complex(arctan2(z.real, (less * more).real), on_reals.arcsinh((less.conj() * more).imag))


def arccos(z: Complex) -> Complex:
    less, more = _roots(z)
    return Complex(arctan2(less.real, more.real) * 2.0, on_reals.arcsinh((more.conj() * less).imag))


def arctan(z: Complex) -> Complex:
    x, y = z.real, abs(z.imag)
    imag = on_reals.log1p(y * 4.0 / ((real(1) - y).abs2() + x * x)) * 0.25
    return Complex(arctan2(x + x, fused(-x, x, fused(-y, y, 1))) * 0.5, copysign(imag, z.imag))
