"""The error function and the gamma function, for `math` and SciPy alike."""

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
_FAR = 10
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156)
#: Up to 1e-3, this series gives the exponential to 1e-17.
_EXP_NEAR_ZERO = (1, 1, 1 / 2, 1 / 6, 1 / 24)
_LONGEST_CHAIN = 12
_ROOT_OF_TWO_PI = math.sqrt(2 * math.pi)


def _through_double(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    @functools.wraps(function)
    def apply(x: Any) -> Any:
        if (x := lifted(x)).dtype.kind == "c":
            refuse("A complex argument")
        dtype = np.float32 if x.dtype.char in "ef" else np.float64
        return function(x.astype(np.float64)).astype(dtype)

    return apply


def _horner(coefficients: Sequence[float], x: Any) -> Any:
    *others, total = (literal(coefficient, np.float64) for coefficient in coefficients)
    if len(coefficients) > _LONGEST_CHAIN:
        # The high powers, whose roundings count for little, go in two chains side by side.
        even, odd = (_horner(coefficients[first::2], x * x) for first in (4, 5))
        others, total = others[:4], even + x * odd
    for coefficient in reversed(others):
        total = total * x + coefficient
    return total


@functools.cache
def _erfcx_coefficients() -> Sequence[float]:
    """Of ``p`` in ``(1 + 2 x) erfcx(x) = 1 + (1 + t) p(t)``, which lies between 1 and 1.3, and in
    this form is exact at zero."""
    from scipy.special import erfcx

    def scaled(t: Any) -> Any:
        x = _CENTRE * (1 + t) / (1 - t)
        return ((1 + 2 * x) * erfcx(x) - 1) / (1 + t)

    # Many points average the rounding errors of the values.
    t = chebyshev.chebpts1(2000)
    series = chebyshev.chebfit(t, scaled(t), _DEGREE, w=1 + t)
    series += chebyshev.chebfit(t, scaled(t) - chebyshev.chebval(t, series), _DEGREE, w=1 + t)
    return chebyshev.cheb2poly(series).tolist()


def _tail(a: Any, weight: float) -> Any:
    """``erfc(sqrt(weight) * a)``, for ``a >= 0``."""
    a = np.minimum(a, 40)
    x, short = a * math.sqrt(weight), np.rint(a * 2.0**16) / 2.0**16
    # The square of the short number is exact, and an error in the exponent would be magnified.
    rest = -weight * ((a - short) * (a + short))
    gauss = np.exp(-weight * (short * short)) * _horner(_EXP_NEAR_ZERO, rest)
    t = (x - _CENTRE) / (x + _CENTRE)
    return (1 + (1 + t) * _horner(_erfcx_coefficients(), t)) / (1 + 2 * x) * gauss


@_through_double
def erfc(x: Any) -> Any:
    tail = _tail(abs(x), 1)
    return np.where(x < 0, 2 - tail, tail)


@_through_double
def erf(x: Any) -> Any:
    taylor = [
        2 / math.sqrt(math.pi) * (-1) ** k / (math.factorial(k) * (2 * k + 1)) for k in range(18)
    ]
    return np.where(abs(x) < 1, x * _horner(taylor, x * x), np.copysign(1 - _tail(abs(x), 1), x))


@_through_double
def ndtr(x: Any) -> Any:
    tail = _tail(abs(x), 0.5) / 2
    return np.where(x < 0, tail, 1 - tail)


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
    z, steps = a - nearest, positions(_FAR - 1, np.float64) + 2
    factors = np.where(steps < nearest[..., None], z[..., None] + steps, 1).prod(-1)
    return z, z * _horner(_near_two(), z), factors


def _stirling(a: Any) -> Any:
    return _horner(_STIRLING, 1 / (a * a)) / a


def _sine_of_half_turns(x: Any) -> Any:
    """``sin(pi * x)``, with its digits even beside a whole ``x``."""
    nearest = np.rint(x)
    return np.sin(math.pi * (x - nearest)) * (1 - 2 * abs(nearest - 2 * np.rint(nearest / 2)))


def _where_needed(condition: Any, formula: Callable[[], Any], otherwise: Any) -> Any:
    """``np.where``, for a formula so costly that an item should skip it if no entry needs it."""
    chosen = lambda: [np.where(condition, formula(), otherwise)]  # noqa: E731
    return branch(condition.any(), chosen, [otherwise])[0]


@_through_double
def gammaln(x: Any) -> Any:
    a = abs(x)

    def near() -> Any:
        z, series, factors = _from_near_two(a)
        logarithm = np.log(np.where(a <= 0.5, a, factors))
        total = series + np.where(a <= 0.5, -logarithm, logarithm)
        return np.where(a < 1.5, total - np.log1p(z), total)

    def far() -> Any:
        return (a - 0.5) * (np.log(a) - 1) + (math.log(2 * math.pi) - 1) / 2 + _stirling(a)

    def reflected() -> Any:
        return -np.log(abs(_sine_of_half_turns(x)) / math.pi) - np.log(a) - positive

    positive = _where_needed(a < _FAR, near, _where_needed(a >= _FAR, far, a))
    return np.where(np.isinf(x), x, _where_needed(x < 0, reflected, positive))


@_through_double
def gamma(x: Any) -> Any:
    # Beyond this, gamma is infinite on one side and zero on the other.
    a = np.minimum(abs(x), 200)

    def near() -> Any:
        z, series, factors = _from_near_two(a)
        return np.exp(series) * factors / np.where(a < 1.5, 1 + z, 1) / np.where(a <= 0.5, a, 1)

    def far() -> Any:
        return half * np.exp(-a) * np.exp(_stirling(a)) * _ROOT_OF_TWO_PI

    def reflected() -> Any:
        sine = _sine_of_half_turns(x)
        return np.where(sine == 0, math.nan, math.pi / (sine * (a * rest)) / half)

    # The power comes in two halves, which do not overflow before the result does.
    half = _where_needed(a >= _FAR, lambda: a ** (a / 2 - 0.25), np.ones_like(a))
    rest = _where_needed(a < _FAR, near, _where_needed(a >= _FAR, far, a))
    return np.where(x == 0, 1 / x, _where_needed(x < 0, reflected, rest * half))
