"""The incomplete gamma and beta functions, in double precision, and the tails that they give.

Each works out the tail that the point lies in, so that a small one keeps its digits. Around the
peak of large parameters that is Temme's uniform expansion, and elsewhere a series or a continued
fraction. Those are summed from their far ends, where rounding errors die away.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._frontend.derivatives.rules import order
from dasklinalg._frontend.tracers.constants import constant, lifted, positions
from dasklinalg._frontend.tracers.loops import branch, repeat
from dasklinalg._linalg.operations.special import (
    FAR,
    HUGE,
    horner,
    log_rising,
    near_gamma,
    scaled_erfc,
    stirling,
    where_needed,
)

_UNIFORM_TERMS = 28
#: Below this parameter, the upper tail may be small even where the series of the lower converges.
_TINY = 0.5
#: From here on, Student's distribution is the normal one in every digit.
_MOST_FREEDOM = 1e25


class Tail(NamedTuple):
    value: Any
    #: The last two hold even where the value underflows.
    logarithm: Any
    #: The density over the value, in the logarithm of the point or of its odds.
    hazard: Any

    @classmethod
    def of(cls, value: Any, is_own: Any, scaled: Any, peak: Any, deviance: Any) -> Tail:
        """Where it ``is_own``, the value is ``scaled * exp(-deviance)``."""
        part = np.where(is_own, scaled, value)
        density = np.where(is_own, peak, peak * np.exp(-deviance))
        return cls(value, np.log(part) - np.where(is_own, deviance, 0), density / part)


def _from_far_end(count: Any, step: Callable[[Any, Any], Any], like: Any, at_a_time: int) -> Any:
    """``value = step(n, value)`` from zero, for ``n`` from at least the largest count down to 1."""
    at_a_time = at_a_time if like.size > 1 else 1
    rounds = np.ceil(lifted(count).max(initial=0) / at_a_time)

    def next_few(n: Any, value: Any) -> list[Any]:
        for _ in range(at_a_time):
            n, value = n - 1, step(n, value)
        return [n, value]

    return repeat(rounds, next_few, [rounds * at_a_time, np.zeros_like(like)])[1]


def _peak(a: Any) -> Any:
    """``a**a * exp(-a) / gamma(a)``"""
    far = np.sqrt(a / (2 * math.pi)) * np.exp(-stirling(a))
    return where_needed(a < FAR, lambda: np.exp(a * (np.log(a) - 1)) / near_gamma(a), far)


def _deviance(a: Any, ratio: Any, excess: Any) -> tuple[Any, Any]:
    """``excess - a * log(ratio)`` where ``ratio = 1 + excess / a``, whose terms cancel near 1.

    For a large ``a``, the second result is its quotient by the square of the excess.
    """
    plain = excess - a * np.log(np.minimum(ratio, HUGE))

    def by_series() -> list[Any]:
        share = excess / a
        inverse = 1 / (2 + share)
        s = share * inverse
        series = horner([1 / (2 * k + 3) for k in range(16)], s * s)
        bend, is_near = (1 - (1 - s) * s * series) * inverse, abs(s) < 1 / 3
        deviance = np.where(is_near, excess * share * bend, plain)
        return [deviance, np.where(is_near, bend / a, plain / excess / excess)]

    return tuple(branch((a >= FAR).any(), by_series, [plain, plain]))


@functools.cache
def _uniform_table() -> np.ndarray[Any, Any]:
    """A column for each coefficient of Temme's ``f(z) - 1``, as a polynomial in ``q - p``.

    They follow from ``f - z f' = f (f + q z) (f - p z)``, where ``p`` and ``q`` are the shares of
    the two parameters in their sum. The gamma function is the limit of ``p = 0``.
    """
    f, square = np.zeros((2, _UNIFORM_TERMS + 1, _UNIFORM_TERMS + 1))
    f[0, 0] = square[0, 0] = 1

    def times(x: Any, y: Any) -> Any:
        return np.convolve(x, y)[: len(f)]

    for n in range(1, len(f)):
        inner = sum(times(f[k], f[n - k]) for k in range(1, n))
        cube = sum((times(f[k], square[n - k]) for k in range(1, n)), inner)
        product = times([1 / 4, 0, -1 / 4], f[n - 2]) if n > 1 else 0
        f[n] = (product - cube - times([0, 1], square[n - 1])) / (n + 2)
        square[n] = inner + 2 * f[n]
    return np.ascontiguousarray(f[1:].T)


def _uniform(size: Any, terms: Sequence[Any], peak: Any, root: Any) -> Any:
    """The tail over ``exp(-root**2)``, by the recurrence of Gil, Segura and Temme."""
    z, inverse, terms = root * np.sqrt(2 / size), 1 / size, list(terms)
    for n in reversed(range(len(terms) - 2)):
        terms[n] = terms[n] + (n + 2) * inverse * terms[n + 2]
    series = functools.reduce(lambda total, term: total * z + term, reversed(terms))
    return scaled_erfc(abs(root)) / 2 + np.where(root < 0, -series, series) * (peak * inverse)


def _beyond_tiny(a: Any, log_front: Any, ratio: Callable[[Any], Any], count: Any) -> Any:
    """One less the lower tail, from the power series whose terms have these ratios."""
    series = _from_far_end(count, lambda n, rest: ratio(n) * (1 / (a + n) + rest), log_front, 2)
    return -np.expm1(log_front - log_rising(1.0, a) + np.log1p(a * series))


def _from_zero(a: Any, x: Any) -> Any:
    """Zero, with the slope that ``x**a`` has there."""
    return np.where(a < 1, np.sqrt(x), np.where(a == 1, x, 0))


def gamma_tail(a: Any, x: Any, is_upper: Any) -> Tail:
    excess, peak = x - a, _peak(a)
    deviance, bend = _deviance(a, x / a, excess)
    is_central = (a >= FAR) & (deviance <= a / 2)
    # The series is the quicker, so it serves as long as the tail that is wanted keeps its digits.
    is_above = excess >= np.where(a >= FAR, 0, 1 if is_upper is not False else 4)
    is_valid = (a >= 0) & (x >= 0)
    is_open = is_valid & np.isfinite(deviance) & ~is_central

    def by_series() -> Any:
        count = np.where(is_open & ~is_above, np.minimum(9 + 10.5 * np.sqrt(x), 48), 0)
        rest = _from_far_end(count, lambda n, rest: (x * (1 / (a + n))) * rest + 1, excess, 8)
        return rest * (peak / a)

    def by_legendres_fraction() -> Any:
        count = np.where(is_open & is_above, 6 + 100 / x + 4 * np.sqrt(np.minimum(a, FAR)), 0)
        rest = _from_far_end(
            count, lambda n, rest: n * (a - n) / (excess + (2 * n + 1) + rest), excess, 4
        )
        return peak / (excess + 1 + rest)

    def by_expansion() -> Any:
        return _uniform(a, _uniform_table().sum(0).tolist(), peak, excess * np.sqrt(bend))

    scaled = where_needed(is_open & ~is_above, by_series, np.zeros_like(excess))
    scaled = where_needed(is_open & is_above, by_legendres_fraction, scaled)
    scaled = where_needed(is_central, by_expansion, scaled)
    tail = np.minimum(scaled * np.exp(-deviance), 1)
    if order():
        tail = np.where(x == 0, _from_zero(a, x), tail)
    found = np.where(is_above == is_upper, tail, 1 - tail)
    if is_upper is not False:
        is_tiny = (a < _TINY) & is_open & ~is_above & is_upper
        beyond = lambda: _beyond_tiny(a, a * np.log(x), lambda n: x * (-1 / n), 22)  # noqa: E731
        found = where_needed(is_tiny, beyond, found)
    limit = ((a == 0) != is_upper).astype(float)
    found = np.where((a == 0) | (a == math.inf), np.where(x == a, math.nan, limit), found)
    return Tail.of(
        np.where(is_valid, found, math.nan), is_above == is_upper, scaled, peak, deviance
    )


def _beta_terms(a: Any, b: Any, n: Any) -> list[Any]:
    """Of DiDonato and Morris' continued fraction, in ratios that cannot overflow."""
    unit, before = _unit_of_point(a, b), 1 / (a + (2 * n - 1))
    after, falling = (a + n) / (a + (2 * n + 1)), (b - n) * unit * before
    numerator = n * falling * ((a + (n - 1)) * before) * ((a + b + (n - 1)) * unit)
    return [numerator, n + after * (2 * n + 1), after, n * (falling - after * unit)]


def _unit_of_point(a: Any, b: Any) -> Any:
    return np.minimum((a + 1) / (a + b), 1)


def _beta_tail(a: Any, b: Any, x: Any, y: Any, is_upper: Any) -> Tail:
    """``y`` is ``1 - x``, of which the caller may know more digits."""
    total, excess, least = a + b, b * x - a * y, np.minimum(a, b)
    peaks = _peak(np.stack([least, np.maximum(a, b), total], -1))
    peak, size = peaks[..., 0] * (peaks[..., 1] / peaks[..., 2]), a * (b / total)
    first, first_bend = _deviance(a, x * np.minimum(total / a, HUGE), excess)
    second, second_bend = _deviance(b, y * np.minimum(total / b, HUGE), -excess)
    deviance = first + second
    is_central = (size >= FAR) & (deviance <= size / 2)
    is_above = excess >= np.where(size >= FAR, 0, y - x)
    is_valid = (least >= 0) & (x >= 0) & (y >= 0)
    is_open = is_valid & np.isfinite(deviance) & ~is_central
    # An upper tail is the lower one of the mirror image.
    p, q, point = np.where(is_above, b, a), np.where(is_above, a, b), np.where(is_above, y, x)

    def mirrored(function: Callable[..., Any], *others: Any) -> list[Any]:
        """What many points share is worked out once for each side."""
        if total.size == excess.size:
            return list(function(p, q, *others))
        pairs = zip(function(b, a, *others), function(a, b, *others), strict=True)
        return [np.where(is_above, *pair) for pair in pairs]

    def by_fraction() -> Any:
        unit, lead = mirrored(lambda p, q: [_unit_of_point(p, q), p / (p + 1)])
        s, distance = point / unit, np.where(is_above, excess, -excess)

        def step(n: Any, rest: Any) -> Any:
            numerator, fixed, by_distance, by_point = mirrored(_beta_terms, n)
            return numerator * (s * s) / (fixed + by_distance * distance + by_point * s + rest)

        other = np.where(is_above, x, y)
        pace = np.maximum(total * other, 10 * np.sqrt(other))
        count = np.where(is_open, 6 + 100 / pace + 4 * np.sqrt(np.minimum(least, 2 * FAR)), 0)
        return peak / (lead * (distance + 1) + _from_far_end(count, step, excess, 3))

    def by_expansion() -> Any:
        is_first = positions(_UNIFORM_TERMS + 1) == 0
        powers = np.where(is_first, 1, ((b - a) / total)[..., None]).cumprod(-1)
        terms = np.moveaxis(powers @ constant(_uniform_table()), -1, 0)
        return _uniform(size, terms, peak, excess * np.sqrt(first_bend + second_bend))

    def beyond_tiny() -> Any:
        count = np.where(is_tiny, 22 + 90 * point, 0)
        return _beyond_tiny(p, log_rising(q, p, point), lambda n: (n - q) * point * (1 / n), count)

    scaled = where_needed(is_open, by_fraction, np.zeros_like(excess))
    scaled = where_needed(is_central, by_expansion, scaled)
    tail = np.minimum(scaled * np.exp(-deviance), 1)
    if order():
        tail = np.where(point == 0, q * _from_zero(p, point), tail)
    is_tiny = (p < _TINY) & is_open & (is_above != is_upper)
    found = where_needed(is_tiny, beyond_tiny, np.where(is_above == is_upper, tail, 1 - tail))
    # In the limits, all of the weight is at one end.
    is_at_zero, is_at_one = (a == 0) | (b == math.inf), (b == 0) | (a == math.inf)
    is_past = np.where(is_at_zero, x > 0, y == 0)
    found = np.where(is_at_zero | is_at_one, is_past != is_upper, found)
    found = np.where(is_valid & ~(is_at_zero & is_at_one), found, math.nan)
    return Tail.of(found, is_above == is_upper, scaled, peak, deviance)


def gammainc(a: Any, x: Any) -> Any:
    return gamma_tail(a, x, is_upper=False).value


def gammaincc(a: Any, x: Any) -> Any:
    return gamma_tail(a, x, is_upper=True).value


def chdtr(freedom: Any, x: Any) -> Any:
    return gammainc(freedom / 2, x / 2)


def chdtrc(freedom: Any, x: Any) -> Any:
    return gammaincc(freedom / 2, x / 2)


def betainc(a: Any, b: Any, x: Any) -> Any:
    return _beta_tail(a, b, x, 1 - x, is_upper=False).value


def betaincc(a: Any, b: Any, x: Any) -> Any:
    return _beta_tail(a, b, x, 1 - x, is_upper=True).value


def tail_at_odds(a: Any, b: Any, odds: Any, is_upper: Any) -> Tail:
    """The beta function at the ``x`` for which ``x / (1 - x)`` is given."""
    y = 1 / (1 + odds)
    return _beta_tail(a, b, np.where(odds == math.inf, 1, odds * y), y, is_upper)


def _fisher_tail(m: Any, n: Any, x: Any, is_upper: bool) -> Any:
    is_valid = (np.minimum(m, n) > 0) & (np.maximum(m, n) < math.inf)
    return np.where(is_valid, tail_at_odds(m / 2, n / 2, x * (m / n), is_upper).value, math.nan)


fdtr, fdtrc = (functools.partial(_fisher_tail, is_upper=x) for x in (False, True))


def valid_freedom(freedom: Any) -> Any:
    return np.where(freedom > 0, np.minimum(freedom, _MOST_FREEDOM), math.nan)


def log_of_students_peak(freedom: Any) -> Any:
    return log_rising(freedom / 2, lifted(0.5), 1 / (math.pi * freedom))


def stdtr(freedom: Any, t: Any) -> Any:
    freedom = valid_freedom(freedom)
    tail = tail_at_odds(lifted(0.5), freedom / 2, t * (t / freedom), is_upper=True).value / 2
    found = np.where(t < 0, tail, 1 - tail)
    if order():
        # The square has lost the slope at zero.
        line = 0.5 + t * np.exp(log_of_students_peak(freedom))
        found = np.where(t * t < 1e-20 * np.minimum(freedom, 1), line, found)
    return found
