"""The error function, the gamma function and their relatives, for `math` and SciPy alike."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev

from dasklinalg._frontend.tracers.constants import lifted, literal, positions
from dasklinalg._frontend.tracers.loops import branch
from dasklinalg._frontend.tracers.trace import refuse

#: ``t = (x - 4) / (x + 4)`` takes the positive numbers to where a polynomial does for ``erfcx``.
_CENTRE, _DEGREE = 4.0, 23
#: From here on, Stirling's series with these terms gives the logarithm of gamma to 1e-16.
FAR = 10
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156)
#: Up to 1e-3, this series gives the exponential to 1e-17.
_EXP_NEAR_ZERO = (1, 1, 1 / 2, 1 / 6, 1 / 24)
_LONGEST_CHAIN = 12
#: The tails of the normal quantile are where ``-log(4 p (1 - p))`` is beyond this. Its logarithm is
#: then within that radius of that middle, down to the least subnormal ``p``.
_TAIL_START, _TAIL_MIDDLE, _TAIL_RADIUS = 12.0, 4.55, 2.07
#: The positive root of digamma in two parts, and what `_CENTRE` is for ``erfcx``.
_ROOT, _ROOT_LOW, _DIGAMMA_CENTRE = 1.4616321449683622, 9.549995429965697e-17, 2.5
#: What stands in for infinity, where that would lead to NaN.
HUGE = 1e300
_ROOT_OF_TWO_PI = math.sqrt(2 * math.pi)


def through_double(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def apply(*items: Any) -> Any:
        arrays = list(map(lifted, items))
        if any(x.dtype.kind == "c" for x in arrays):
            refuse("A complex argument")
        dtype = np.float32 if all(x.dtype.char in "ef" for x in arrays) else np.float64
        return function(*(x.astype(np.float64) for x in arrays)).astype(dtype)

    return apply


def horner(coefficients: Sequence[float], x: Any) -> Any:
    *others, total = (literal(coefficient, np.float64) for coefficient in coefficients)
    if len(coefficients) > _LONGEST_CHAIN:
        # The high powers, whose roundings count for little, go in two chains side by side.
        even, odd = (horner(coefficients[first::2], x * x) for first in (4, 5))
        others, total = others[:4], even + x * odd
    for coefficient in reversed(others):
        total = total * x + coefficient
    return total


def _fitted(function: Callable[[Any], Any], degree: int, weight: Any = None) -> Sequence[float]:
    """The coefficients of a polynomial that is close to the function from -1 to 1."""
    # Many points average the rounding errors of the values.
    t = chebyshev.chebpts1(2000)
    values, w = function(t), weight and weight(t)
    series = chebyshev.chebfit(t, values, degree, w=w)
    series += chebyshev.chebfit(t, values - chebyshev.chebval(t, series), degree, w=w)
    return chebyshev.cheb2poly(series).tolist()


@functools.cache
def _erfcx_coefficients() -> Sequence[float]:
    """Of ``p`` in ``(1 + 2 x) erfcx(x) = 1 + (1 + t) p(t)``, which lies between 1 and 1.3, and in
    this form is exact at zero."""
    from scipy.special import erfcx

    def scaled(t: Any) -> Any:
        x = _CENTRE * (1 + t) / (1 - t)
        return ((1 + 2 * x) * erfcx(x) - 1) / (1 + t)

    return _fitted(scaled, _DEGREE, lambda t: 1 + t)


def scaled_erfc(x: Any) -> Any:
    """``exp(x**2) * erfc(x)``, for a finite ``x >= 0``."""
    t = (x - _CENTRE) / (x + _CENTRE)
    return (1 + (1 + t) * horner(_erfcx_coefficients(), t)) / (1 + 2 * x)


def _gauss(a: Any, weight: float) -> Any:
    """``exp(-weight * a**2)``, for ``0 <= a <= 40``."""
    short = np.rint(a * 2.0**16) / 2.0**16
    # The square of the short number is exact, and an error in the exponent would be magnified.
    rest = -weight * ((a - short) * (a + short))
    return np.exp(-weight * (short * short)) * horner(_EXP_NEAR_ZERO, rest)


def _tail(a: Any, weight: float) -> Any:
    """``erfc(sqrt(weight) * a)``, for ``a >= 0``."""
    a = np.minimum(a, 40)
    gauss = _gauss(a, weight)
    return scaled_erfc(a * math.sqrt(weight)) * gauss


@through_double
def erfc(x: Any) -> Any:
    tail = _tail(abs(x), 1)
    return np.where(x < 0, 2 - tail, tail)


@through_double
def erf(x: Any) -> Any:
    taylor = [
        2 / math.sqrt(math.pi) * (-1) ** k / (math.factorial(k) * (2 * k + 1)) for k in range(18)
    ]
    return np.where(abs(x) < 1, x * horner(taylor, x * x), np.copysign(1 - _tail(abs(x), 1), x))


@through_double
def ndtr(x: Any) -> Any:
    tail = _tail(abs(x), 0.5) / 2
    return np.where(x < 0, tail, 1 - tail)


@through_double
def log_ndtr(x: Any) -> Any:
    scaled = scaled_erfc(np.minimum(abs(x), HUGE) * math.sqrt(0.5)) / 2
    upper = np.log1p(-scaled * _gauss(np.minimum(abs(x), 40), 0.5))
    return np.where(x < 0, np.log(scaled) - x * (x / 2), upper)


@functools.cache
def _quantile_coefficients() -> tuple[Sequence[float], Sequence[float]]:
    """Of the two pieces of `_quantile_over_erf`."""
    from scipy.special import erfinv, ndtri_exp

    def ratio(w: Any) -> Any:
        y = np.sqrt(-np.expm1(-w))
        return np.where(w < 1, math.sqrt(2) * erfinv(y), -ndtri_exp(-w - np.log(2 + 2 * y))) / y

    def in_tail(t: Any) -> Any:
        w = np.exp(_TAIL_MIDDLE + t * _TAIL_RADIUS)
        return ratio(w) / np.sqrt(w)

    return _fitted(lambda t: ratio((1 + t) * _TAIL_START / 2), 33), _fitted(in_tail, 38)


def _quantile_over_erf(complement: Any) -> Any:
    """``sqrt(2) * erfinv(y) / y`` from ``1 - y**2``, in whose logarithm it is smooth (Giles)."""
    w, (centre, tail) = -np.log(complement), _quantile_coefficients()

    def in_tail() -> Any:
        t = (np.log(w) - _TAIL_MIDDLE) * (1 / _TAIL_RADIUS)
        return np.where(complement == 0, w, horner(tail, t) * np.sqrt(w))

    return where_needed(w > _TAIL_START, in_tail, horner(centre, w * (2 / _TAIL_START) - 1))


@through_double
def ndtri(p: Any) -> Any:
    return (2 * p - 1) * _quantile_over_erf(4 * p * (1 - p))


@through_double
def erfinv(y: Any) -> Any:
    return y * (math.sqrt(0.5) * _quantile_over_erf((1 - y) * (1 + y)))


@functools.cache
def _near_two() -> Sequence[float]:
    """The power series of ``gammaln(2 + z) / z``."""
    from scipy.special import zetac

    return [1 - np.euler_gamma, *((-1) ** k * float(zetac(k)) / k for k in range(2, 29))]


def _from_near_two(a: Any) -> tuple[Any, Any, Any]:
    """Whole steps lead to ``2 + z``, where the series keeps its digits even at the roots.

    That is ``z``, the logarithm of gamma there, and the product of the steps from above.
    """
    nearest = np.rint(a)
    z, steps = a - nearest, positions(FAR - 1, np.float64) + 2
    factors = np.where(steps < nearest[..., None], z[..., None] + steps, 1).prod(-1)
    return z, z * horner(_near_two(), z), factors


def near_gamma(a: Any) -> Any:
    """For ``0 < a < FAR``."""
    z, series, factors = _from_near_two(a)
    return np.exp(series) * factors / np.where(a < 1.5, 1 + z, 1) / np.where(a <= 0.5, a, 1)


def stirling(a: Any) -> Any:
    return horner(_STIRLING, 1 / (a * a)) / a


def _sine_of_half_turns(x: Any) -> Any:
    """``sin(pi * x)``, with its digits even beside a whole ``x``."""
    nearest = np.rint(x)
    return np.sin(math.pi * (x - nearest)) * (1 - 2 * abs(nearest - 2 * np.rint(nearest / 2)))


def where_needed(condition: Any, formula: Callable[[], Any], otherwise: Any) -> Any:
    """``np.where``, for a formula so costly that an item should skip it if no entry needs it."""
    chosen = lambda: [np.where(condition, formula(), otherwise)]  # noqa: E731
    return branch(condition.any(), chosen, [otherwise])[0]


@through_double
def gammaln(x: Any) -> Any:
    a = abs(x)

    def near() -> Any:
        z, series, factors = _from_near_two(a)
        logarithm = np.log(np.where(a <= 0.5, a, factors))
        total = series + np.where(a <= 0.5, -logarithm, logarithm)
        return np.where(a < 1.5, total - np.log1p(z), total)

    def far() -> Any:
        return (a - 0.5) * (np.log(a) - 1) + (math.log(2 * math.pi) - 1) / 2 + stirling(a)

    def reflected() -> Any:
        return -np.log(abs(_sine_of_half_turns(x)) / math.pi) - np.log(a) - positive

    positive = where_needed(a < FAR, near, where_needed(a >= FAR, far, a))
    return np.where(np.isinf(x), x, where_needed(x < 0, reflected, positive))


@through_double
def gamma(x: Any) -> Any:
    # Beyond this, gamma is infinite on one side and zero on the other.
    a = np.minimum(abs(x), 200)

    def far() -> Any:
        return half * np.exp(-a) * np.exp(stirling(a)) * _ROOT_OF_TWO_PI

    def reflected() -> Any:
        sine = _sine_of_half_turns(x)
        return np.where(sine == 0, math.nan, math.pi / (sine * (a * rest)) / half)

    # The power comes in two halves, which do not overflow before the result does.
    half = where_needed(a >= FAR, lambda: a ** (a / 2 - 0.25), np.ones_like(a))
    rest = where_needed(a < FAR, lambda: near_gamma(a), where_needed(a >= FAR, far, a))
    return np.where(x == 0, 1 / x, where_needed(x < 0, reflected, rest * half))


def log_rising(b: Any, a: Any, base: Any = 1) -> Any:
    """``log(base**a * gamma(b + a) / gamma(b))``, with its digits for a tiny ``a`` or a huge ``b``.

    Whole steps lead to where Stirling's series holds, of which it takes a divided difference.
    """
    growth, z = a / b, b + FAR
    for k in range(1, FAR):
        growth = growth + a / (b + k) * (1 + growth)
    u, v, share = 1 / z, 1 / (z + a), np.maximum(a / z, 1 / HUGE)
    series, slope = 0, 0
    for coefficient in reversed(_STIRLING):
        series, slope = series * (v * v) + coefficient, slope * (u * u) + series
    excess = (1 - u / 2) * (np.log1p(share) / share) - 1 - u * v * (series + u * (u + v) * slope)
    return a * (np.log(base * (z + a)) + excess) - np.log1p(growth)


@functools.cache
def _digamma_coefficients() -> Sequence[float]:
    """Of ``p`` in ``digamma(x) = log((x + 1) / (root + 1)) + (x - root) / x * p(t)``."""
    from scipy.special import digamma

    def rest(t: Any) -> Any:
        x = _DIGAMMA_CENTRE * (1 + t) / (1 - t)
        beyond = (x - _ROOT) - _ROOT_LOW
        return (digamma(x) - np.log1p(beyond / (_ROOT + 1))) * x / beyond

    return _fitted(rest, 24)


@through_double
def digamma(x: Any) -> Any:
    a = np.where(x < 0, 1 - x, x)
    beyond, t = (a - _ROOT) - _ROOT_LOW, (a - _DIGAMMA_CENTRE) / (a + _DIGAMMA_CENTRE)
    positive = np.log1p(beyond / (_ROOT + 1)) + beyond / a * horner(_digamma_coefficients(), t)

    def reflected() -> Any:
        rest = x - np.rint(x)
        return np.where(rest == 0, math.nan, positive - math.pi / np.tan(math.pi * rest))

    return np.where(x == math.inf, x, where_needed(x < 0, reflected, positive))
