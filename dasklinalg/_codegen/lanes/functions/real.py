"""Elementary functions of reals, to within a few ulps: reduce the argument, then sum a series."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from decimal import Decimal, localcontext
from fractions import Fraction

import numpy as np

from dasklinalg._codegen.lanes.fallback import fall_back
from dasklinalg._codegen.lanes.integers import LaneInteger
from dasklinalg._codegen.lanes.numbers import (
    Mask,
    Real,
    bits_of,
    elementwise,
    exponent_of,
    from_bits,
    is_nan,
    lanes,
    maximum,
    minimum,
    normalizer,
    power_of_two,
    real,
    rounded,
    sqrt,
    where,
)
from dasklinalg._codegen.llvm.builder import Cell, seldom

PI = Fraction("3.14159265358979323846264338327950288419716939937510582097494459")
with localcontext(prec=50):
    LN_2, LN_10 = Fraction(Decimal(2).ln()), Fraction(Decimal(10).ln())

#: A number in twice the precision: the first part is its rounded value.
Pair = tuple[Real, Real]


def _parts(constant: Fraction, count: int = 2) -> list[float]:
    """Numbers of the format that add up to the constant, ever more closely."""
    parts: list[float] = []
    for _ in range(count):
        parts.append(float(lanes().dtype.type(float(constant - sum(map(Fraction, parts))))))
    return parts


def _series(x: Real, coefficient: Callable[[int], float], bound: float, weight: float = 1) -> Real:
    """The power series for ``0 <= x <= bound``, as closely as ``weight`` times it matters."""
    return _polynomial(x, _coefficients(coefficient, 0, bound, weight))


def _coefficients(
    coefficient: Callable[[int], float], low: float, high: float, weight: float
) -> tuple[float, ...]:
    tolerance = lanes().eps / 16 / weight
    terms = ((k, coefficient(k)) for k in itertools.count())
    needed = itertools.takewhile(lambda t: abs(t[1]) * high ** t[0] > tolerance / 64, terms)
    return _economized(tuple(value for _, value in needed), low, high, tolerance)


@functools.cache
def _economized(
    series: tuple[float, ...], low: float, high: float, tolerance: float
) -> tuple[float, ...]:
    """Chebyshev's economization trades the last terms for an error that is spread evenly."""
    x = np.array([-high - low, 2]) / (high - low)
    chebyshev = [np.ones(1), x]
    while len(chebyshev) < len(series):
        chebyshev.append(2 * np.convolve(x, chebyshev[-1]) - np.append(chebyshev[-2], [0, 0]))
    # Apart from the terms, the changes cost each of those only one more rounding.
    changes = np.zeros(len(series))
    while True:
        degree = len(changes) - 1
        error = (series[degree] + changes[-1]) / chebyshev[degree][-1]
        if (tolerance := tolerance - abs(error)) < 0:
            return tuple(map(float, changes + series[: degree + 1]))
        changes = (changes - error * chebyshev[degree])[:-1]


def _polynomial(x: Real, coefficients: Sequence[float]) -> Real:
    *others, total = map(real, coefficients)
    for value in reversed(others):
        total = total * x + value
    return total


def fused(x: Real | float, y: Real | float, z: Real | float) -> Real:
    """``x * y + z`` with one rounding, even where the processor has no such instruction."""
    return elementwise("fma", real(x), real(y), real(z))


def _exact_product(x: Real, y: Real | float) -> Pair:
    product = rounded(x * y)
    return product, fused(x, y, -product)


def _exact_sum(x: Real, y: Real) -> Pair:
    total = x + y
    from_y = total - x
    return total, (x - (total - from_y)) + (y - from_y)


def dividing_by(y: Real) -> Callable[[Real], Real]:
    """The rounded quotient from the reciprocal and one correction, by Markstein's theorem."""
    inverse, tiny = 1.0 / y, float(lanes().limits.tiny)
    fall_back(((abs(y) < tiny) | (abs(y) > 1 / tiny)) & (abs(y) > 0) & is_finite(y))

    def quotient(x: Real) -> Real:
        first = rounded(x * inverse)
        left = fused(-first, y, x)
        better = fused(left, inverse, first)
        return where((left != 0) & ~is_nan(better), better, first)

    return quotient


def floor(x: Real) -> Real:
    return elementwise("floor", x)


def rint(x: Real) -> Real:
    return elementwise("rint", x)


def copysign(x: Real | float, sign: Real) -> Real:
    return elementwise("copysign", real(x), sign)


def is_finite(x: Real) -> Mask:
    return abs(x) < math.inf


def has_sign_bit(x: Real) -> Mask:
    return LaneInteger(bits_of(x)).compared("<", 0)


def _clamped(x: Real, least: float, most: float) -> Real:
    """NaN stays."""
    x = where(x < least, least, x)
    return where(x > most, most, x)


def _exp_reduced(x: Real, x_low: Real | None = None) -> tuple[Real, Real, Real]:
    """``exp(x) = 2**k * (1 + p)``: ``k``, a number whose last bits are ``k``, and ``p``."""
    carrier, (high, low) = 1.5 * 2.0 ** lanes().limits.nmant, _parts(LN_2)
    carried = x * float(1 / LN_2) + carrier
    k = carried - carrier
    r = fused(k, -low, fused(k, -high, x))
    r = r if x_low is None else r + x_low
    # The even and the odd terms go side by side, which halves the wait.
    square = rounded(r * r)
    coefficients = _coefficients(lambda j: 1 / math.factorial(j + 2), -0.347, 0.347, 0.06)
    even, odd = (_polynomial(square, coefficients[first::2]) for first in (0, 1))
    return k, carried, square * (odd * r + even) + r


def exp(x: Real, x_low: Real | None = None) -> Real:
    limits = lanes().limits
    limit = 0.75 * limits.maxexp + 10
    _, carried, p = _exp_reduced(_clamped(x, -limit, limit), x_low)
    # In two halves, the power reaches subnormal numbers and infinity.
    biased = LaneInteger(bits_of(carried)).combined("add", 2 * (limits.maxexp - 1))
    half = biased.combined("lshr", 1)
    first, second = (
        from_bits(part.combined("shl", limits.nmant).ir)
        for part in (half, biased.combined("sub", half))
    )
    return (p * first + first) * second


def expm1(x: Real) -> Real:
    k, _, p = _exp_reduced(_clamped(x, -50, math.log(2) * (lanes().limits.maxexp + 0.4)))
    # With a quarter of the power, only the last product can overflow.
    quarter = power_of_two(k - 2.0)
    return where(x == 0, x, where(k == 0, p, (quarter * p + (quarter - 0.25)) * 4.0))


def _log_reduced(x: Real) -> tuple[Real, Real]:
    """``e`` and ``f`` with ``x = 2**e * (1 + f)``, where ``1 + f`` is within a root of 2 of 1."""
    limits = lanes().limits
    normal, shift = Cell(x), Cell(real(0))
    for _ in seldom((is_subnormal := x < float(limits.tiny)).any()):
        normal.value = where(is_subnormal, x * 2.0**limits.nmant, x)
        shift.value = where(is_subnormal, limits.nmant, 0)
    # A mantissa above the root of 2 carries into the exponent.
    one, least = (LaneInteger(bits_of(real(y))) for y in (1, math.sqrt(0.5)))
    carried = LaneInteger(bits_of(normal.value)).combined("add", one.combined("sub", least))
    mantissa = carried.combined("and_", 2**limits.nmant - 1).combined("add", least)
    return exponent_of(from_bits(carried.ir)) - shift.value, from_bits(mantissa.ir) - 1.0


def _log_near_one(f: Real) -> Real:
    """``log(1 + f) = 2 artanh(s)`` with ``s = f / (2 + f)``, and ``2 s = f - s f``."""
    s = f / (f + 2.0)
    z = rounded(s * s)
    return f - s * (f - z * _series(z, lambda j: 2 / (2 * j + 3), 0.0295, 0.015))


def _at_the_ends(x: Real, logarithm: Real) -> Real:
    result = Cell(where(x < math.inf, logarithm, x))
    for _ in seldom((x < float(lanes().limits.tiny)).any()):
        # A NaN stays the one that it is without such a neighbour.
        result.value = where(x <= 0, where(x == 0, -math.inf, math.nan), result.value)
    return result.value


def log(x: Real) -> Real:
    (e, f), (high, low) = _log_reduced(x), _parts(LN_2)
    return _at_the_ends(x, e * high + (e * low + _log_near_one(f)))


def log2(x: Real) -> Real:
    e, f = _log_reduced(x)
    return _at_the_ends(x, _log_near_one(f) * float(1 / LN_2) + e)


def _long_log(x: Real) -> Pair:
    """The logarithm of a positive number, to a dozen bits more than the format has."""
    e, f = _log_reduced(x)
    d, d_low = _exact_sum(real(2), f)
    s = f / d
    s_low = (fused(-s, d, f) - s * d_low) / d
    z, z_low = _exact_product(s, s)
    cube, cube_low = _exact_product(z, s)
    third, third_low = _parts(Fraction(2, 3))
    term, term_low = _exact_product(cube, third)
    rest = cube * z * _series(z, lambda j: 2 / (2 * j + 5), 0.0295)
    rest = rest + term_low + cube * third_low + (z_low * s + cube_low) * third
    near, near_low = _exact_sum(s + s, term)
    high, low = _parts(LN_2)
    whole, whole_low = _exact_product(e, high)
    total, total_low = _exact_sum(whole, near)
    rest = rest + (z + 1.0) * (s_low + s_low) + e * low + whole_low + near_low + total_low
    return _exact_sum(total, rest)


def log10(x: Real) -> Real:
    """In the longer precision, so that powers of ten give whole numbers."""
    (value, value_low), (high, low) = _long_log(x), _parts(1 / LN_10)
    return _at_the_ends(x, fused(value, high, value_low * high + value * low))


def log1p(x: Real) -> Real:
    u = x + 1.0
    lost = where((u > 0) & (u < math.inf), (x - (u - 1.0)) / u, 0)
    return where(u == 1, x, log(u) + lost)


def power(x: Real, y: Real) -> Real:
    size = abs(x)
    logarithm, logarithm_low = _long_log(size)
    product, product_low = _exact_product(_at_the_ends(size, logarithm), y)
    result = exp(product, where(abs(product) < 1000, y * logarithm_low + product_low, 0))
    is_whole = floor(y) == y
    is_odd = is_whole & (floor(y * 0.5) * 2.0 != y)
    result = where((size == 1) & ~is_nan(y), 1, result)
    result = where(has_sign_bit(x) & is_odd, -result, result)
    result = where((x < 0) & (x > -math.inf) & ~is_whole, math.nan, result)
    return where((y == 0) | (x == 1), 1, result)


def half_power(x: Real, exponent: float) -> Real:
    """As ``sqrt(x) * x * x * ...``, with what each step has lost to rounding added in the end."""
    # Unlike a root, a power is positive for -0 and for -Inf.
    x = where(x > -math.inf, x + 0.0, abs(x))
    root = sqrt(x)
    result, lost = _exact_product(root, x)
    lost = fused(-root, root, x) * root * 0.5 + lost
    for _ in range(1, int(exponent)):
        result, further = _exact_product(result, x)
        lost = lost * x + further
    return where(is_finite(result), result + lost, result)


def sin_and_cos(x: Real) -> tuple[Real, Real]:
    # Three parts of pi / 2 reduce an argument up to here, however near it is to a multiple.
    fall_back((abs(x) > 2.0 ** (2 * lanes().limits.nmant // 3)) & is_finite(x))
    k, (high, middle, low) = rint(x * float(2 / PI)), _parts(PI / 2, 3)
    product, product_low = _exact_product(k, -middle)
    r, r_low = _exact_sum(fused(k, -high, x), product)
    r, r_low = _exact_sum(r, fused(k, -low, r_low + product_low))
    z = rounded(r * r)
    odd = _series(z, lambda j: (-1) ** (j + 1) / math.factorial(2 * j + 3), 0.63, 0.63)
    even = _series(z, lambda j: (-1) ** (j + 1) / math.factorial(2 * j + 2), 0.63)
    sine, cosine = where(x == 0, x, r + (r * z * odd + r_low)), z * even - r * r_low + 1.0
    quadrant = k - floor(k * 0.25) * 4.0
    is_odd = (quadrant == 1) | (quadrant == 3)
    sine, cosine = where(is_odd, cosine, sine), where(is_odd, -sine, cosine)
    return where(quadrant >= 2, -sine, sine), where(quadrant >= 2, -cosine, cosine)


def tan(x: Real) -> Real:
    sine, cosine = sin_and_cos(x)
    return sine / cosine


def tanh(x: Real) -> Real:
    t = expm1(_clamped(abs(x), 0, 20) * 2.0)
    return copysign(t / (t + 2.0), x)


def sinh_and_cosh(x: Real) -> tuple[Real, Real]:
    """Short of overflow."""
    t = expm1(abs(x))
    return copysign((t + t / (t + 1.0)) * 0.5, x), (t * (t / (t + 1.0))) * 0.5 + 1.0


def arcsinh(x: Real) -> Real:
    """Short of overflow."""
    return copysign(log1p(abs(x) + x * x / (sqrt(x * x + 1.0) + 1.0)), x)


def arctan2(y: Real, x: Real) -> Real:
    """As a multiple of pi / 4, and the series for what is left: at most half of that."""
    small, large = minimum(abs(x), abs(y)), maximum(abs(x), abs(y))
    is_diagonal = (small > large * (math.sqrt(2) - 1)) | (small == math.inf)
    half = where(large > 1, 0.5, 1)
    t = where(is_diagonal, small * half - large * half, small)
    t = t / where(is_diagonal, small * half + large * half, large)
    t = where((large == 0) | (small == math.inf), 0, t)
    z = rounded(t * t)
    angle = t * z * _series(z, lambda j: (-1) ** (j + 1) / (2 * j + 3), 0.1716, 0.1716) + t
    eighths = where(is_diagonal, 1, 0)
    for is_mirrored, mirror in (abs(y) > abs(x), 2), (has_sign_bit(x), 4):
        angle = where(is_mirrored, -angle, angle)
        eighths = where(is_mirrored, real(mirror) - eighths, eighths)
    high, low = _parts(PI / 4)
    return where(
        is_nan(x) | is_nan(y), math.nan, copysign(eighths * high + (eighths * low + angle), y)
    )


def arcsin(x: Real) -> Real:
    return arctan2(x, sqrt(fused(-x, x, 1)))


def arccos(x: Real) -> Real:
    return arctan2(sqrt(fused(-x, x, 1)), x)


def hypot(x: Real, y: Real) -> Real:
    scale = normalizer(maximum(abs(x), abs(y)))
    length = sqrt(rounded(x * scale).abs2() + rounded(y * scale).abs2()) / scale
    return where((abs(x) == math.inf) | (abs(y) == math.inf), math.inf, length)


def quotient_and_remainder(x: Real, y: Real) -> tuple[Real, Real]:
    """Python's divmod. The remainder of the magnitudes is exact."""
    size, divisor = abs(x), abs(y)
    times = floor(size / divisor)
    fall_back((times >= 1 / lanes().eps) & is_finite(x) & (divisor > 0))
    left = where(times == 0, size, fused(-times, divisor, size))
    times, left = where(left < 0, times - 1.0, times), where(left < 0, left + divisor, left)
    is_negative = has_sign_bit(x * y) | (x < 0) & (y > 0) | (x > 0) & (y < 0)
    goes_below = is_negative & (left > 0)
    quotient = copysign(where(goes_below, times + 1.0, times), x / y)
    quotient = where(y == 0, x / y, where(is_finite(x), quotient, math.nan))
    return quotient, copysign(where(goes_below, divisor - left, left), y)
