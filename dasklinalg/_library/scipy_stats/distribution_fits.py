"""Fitting a distribution by maximum likelihood.

Many likelihoods have several maxima, or grow without bound at an end of the support. So the general
fit takes SciPy's own way, which is Nelder and Mead's from SciPy's start, and then goes on for
longer. Where a distribution has a ``fit`` of its own, such as the closed forms of the normal and
the gamma distribution, that is traced.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.stats as theirs

from dasklinalg._frontend.derivatives.rules import detached
from dasklinalg._frontend.python.calls.functions import like_a_users
from dasklinalg._frontend.python.control.special import call
from dasklinalg._frontend.tracers.constants import lifted, positions
from dasklinalg._frontend.tracers.execution_masks import only_where
from dasklinalg._frontend.tracers.loops import for_each, iterate
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.status import fail_where, missing_where
from dasklinalg._frontend.tracers.trace import modelled, refuse
from dasklinalg._library.common import in_double_precision
from dasklinalg._library.scipy_stats.distribution_formulas import formula, private
from dasklinalg._library.scipy_stats.distributions import Member, shape_names
from dasklinalg._library.solving import limit_of
from dasklinalg._linalg.iterative.nelder_mead import Rules, final_simplex, vertices_around
from dasklinalg._linalg.operations.special import gamma

#: What SciPy charges for each value that a trial leaves outside the support.
_PENALTY = 100 * math.log(sys.float_info.max)
#: The search ends at this spread of the log-likelihood, or after so many trials for each parameter.
#: SciPy has 1e-4 and 200.
_TOLERANCE, _MOST_TRIALS = 1e-6, 300
#: Beyond this, Fisher's distribution hardly changes, and SciPy's density of it loses its digits.
_MOST_FREEDOM = 1e8
_A_FIT = "the fit of a distribution"
_NO_FIT = "no valid parameters were found"
_GOLDEN = (math.sqrt(5) - 1) / 2


class _Request(NamedTuple):
    data: Any
    #: For each shape parameter, the location and the scale: a value or None.
    fixed: list[Any]
    guesses: list[Any]


def _request(family: Any, data: Any, given: Sequence[Any], named: dict[str, Any]) -> _Request:
    if (method := named.pop("method", "mle")).lower() != "mle":
        refuse(f"The option method={method!r}")
    if "optimizer" in named:
        refuse("The option optimizer")
    shapes, fixed = shape_names(family), []
    if len(given) > len(shapes):
        raise modelled(TypeError("there are more guesses than shape parameters"))
    for names in (
        *((f"f{i}", f"f{x}", f"fix_{x}") for i, x in enumerate(shapes)),
        ["floc"],
        ["fscale"],
    ):
        if len(values := [named.pop(name) for name in names if name in named]) > 1:
            raise modelled(ValueError(f"several of {names} fix the same parameter"))
        fixed.append(values[0] if values else None)
    guesses = [*given, *[None] * (len(shapes) - len(given))]
    guesses += named.pop("loc", None), named.pop("scale", None)
    if named:
        raise modelled(TypeError(f"fit does not take the keyword {min(named)}"))
    if all(x is not None for x in fixed):
        raise modelled(ValueError("all parameters are fixed, so there is nothing to fit"))
    data = in_double_precision(data).ravel()
    missing_where(~np.isfinite(data).all(), ValueError, "the data hold NaN or Inf")
    return _Request(data, fixed, guesses)


def _first_given(*choices: Sequence[Any]) -> list[Any]:
    return [next((x for x in row if x is not None), None) for row in zip(*choices, strict=True)]


def _spacing(x: Any) -> Any:
    """From a number to the next one below."""
    return np.maximum(x - (x - abs(x) * (0.6 * sys.float_info.epsilon)), math.ulp(0))


@like_a_users
def _minimum(misfit: Any, gap: Any, start: Any, rules: Rules, is_location: Any, least: Any) -> Any:
    """Where the support ends at a value, the likelihood may have a pole.

    Rounding then decides how near the search comes, so a second one follows. If the location itself
    is that end, it is held as near as it can be.
    """
    edge, lowest = least - _spacing(least), np.full_like(least, math.inf)[()]
    is_held = np.zeros_like(start, bool)
    for _ in range(limit_of("searches", 2)):
        lower, upper = np.where(is_held, edge, rules.lower), np.where(is_held, edge, rules.upper)
        own = rules._replace(lower=lower, upper=upper)
        simplex = final_simplex(misfit, vertices_around(start), own)
        if simplex.values[0] < lowest:
            start, lowest = simplex.vertices[0], simplex.values[0]
        is_held = is_location & (abs(start - edge) < 1e4 * (least - edge))
        if not (is_held.any() | (abs(gap(start)) < 1e-9)):
            break
    return start


def _by_simplex(family: Any, request: _Request, start: Sequence[Any]) -> tuple[Any, ...]:
    data, fixed = request.data, request.fixed
    free = [i for i, x in enumerate(fixed) if x is None]

    def parameters(trial: Any) -> list[Any]:
        return [trial[free.index(i)] if x is None else x for i, x in enumerate(fixed)]

    def member_at(trial: Any) -> Member:
        *shapes, loc, scale = (lifted(x, float) for x in parameters(trial))
        return Member(family, shapes, loc, scale)

    def misfit(trial: Any) -> Any:
        member = member_at(trial)
        z = (data - member.loc) / member.scale
        terms = formula(family, "logpdf")(z, *member.shapes)
        is_counted = member.ask("_support_mask", z) & np.isfinite(terms)
        total = data.size * np.log(member.scale) - np.where(is_counted, terms, -_PENALTY).sum()
        return np.where(member.is_valid, total, math.inf)[()]

    def gap(trial: Any) -> Any:
        member = member_at(trial)
        return member.high - (data.max() - member.loc) / member.scale

    most = limit_of("maxfun", _MOST_TRIALS * len(free))
    largest = np.where(np.less(free, 2) & (family.name == "f"), _MOST_FREEDOM, math.inf)
    rules = Rules(1e-4, _TOLERANCE, most, most, False, -math.inf, largest)
    first = np.stack([lifted(start[i], float) for i in free])
    may_have_pole = np.equal(free, len(fixed) - 2) & (family.a == 0)
    found = detached(_minimum(misfit, gap, first, rules, may_have_pole, data.min()), _A_FIT)
    fail_where(~member_at(found).is_valid, theirs.FitError, _NO_FIT)
    return tuple(parameters(found))


def _usual_start(family: Any, request: _Request) -> list[Any]:
    start = _first_given(request.fixed, request.guesses)
    if all(x is not None for x in start):
        return start
    return _first_given(start, call(private(family, "_fitstart"), request.data))


@implements(theirs.rv_continuous.fit, padding=Padding.OWN)
def _fit(family: Any, /, data: Any, *given: Any, **named: Any) -> tuple[Any, ...]:
    request = _request(family, data, given, named)
    return _by_simplex(family, request, _usual_start(family, request))


def _weibull_start(request: _Request) -> list[Any]:
    """By the method of moments, unless no shape gives so low a skewness."""
    (c, loc, scale), data = _first_given(request.fixed, request.guesses), request.data

    def skewness(c: Any) -> Any:
        first, second, third = gamma(1 + (positions(3, float) + 1) / c)
        return (2 * first**3 - 3 * first * second + third) / (second - first**2) ** 1.5

    def halve(_: Any, low: Any, high: Any) -> list[Any]:
        is_higher = skewness(middle := np.sqrt(low * high)) > wanted
        return [np.where(is_higher, middle, low), np.where(is_higher, high, middle)]

    is_reached = True
    if c is None:
        wanted = ((data - data.mean()) ** 3).mean() / data.var() ** 1.5
        c, high = for_each(52, halve, [lifted(0.02), lifted(1e4)])
        is_reached = high < 1e4
    first, second = gamma(1 + (positions(2, float) + 1) / c)
    scale = np.sqrt(data.var() / (second - first**2)) if scale is None else scale
    start = [c, data.mean() - scale * first if loc is None else loc, scale]
    if is_reached is True:
        return start
    usual = _usual_start(theirs.weibull_min, request)
    return [np.where(is_reached, *pair) for pair in zip(start, usual, strict=True)]


def _weibull_by_newton(logs: Any, going: Any) -> tuple[Any, Any]:
    """The shape and the scale. Each shape has a known best scale, which leaves one equation."""
    below = logs - (top := logs.max())

    def newton(c: Any, _: Any) -> list[Any]:
        weights = np.exp(c * below)
        mean = (weights * below).sum() / weights.sum()
        variance = (weights * (below - mean) ** 2).sum() / weights.sum()
        # In the logarithms of the shape and of the equation, it is nearly a straight line.
        step = np.log(c * (mean - below.mean())) / (1 + c * variance / (mean - below.mean()))
        return [abs(step) > 1e-13, c * np.exp(-step), np.exp(top + np.log(weights.mean()) / c)]

    c, scale = iterate(40, newton, [math.pi / math.sqrt(6) / logs.std(), top], going)
    return c, scale


@implements(theirs.weibull_min.fit, padding=Padding.OWN)
def _fit_weibull(data: Any, *given: Any, **named: Any) -> tuple[Any, ...]:
    request = _request(theirs.weibull_min, data, given, named)
    c, loc, scale = request.fixed
    if loc is None or c is not None or scale is not None:
        return _by_simplex(theirs.weibull_min, request, _weibull_start(request))
    logs = np.log(request.data - loc)
    is_regular = logs.std() > 0
    c, scale = _weibull_by_newton(logs, is_regular)
    with only_where(~is_regular):
        other = _by_simplex(theirs.weibull_min, request, _weibull_start(request))
    return np.where(is_regular, c, other[0])[()], loc, np.where(is_regular, scale, other[2])[()]


@implements(theirs.gumbel_r.fit, padding=Padding.OWN)
def _fit_gumbel(data: Any, *given: Any, **named: Any) -> Any:
    """SciPy doubles its guess until that brackets a root, which an integer would not survive."""
    return call(type(theirs.gumbel_r).fit, theirs.gumbel_r, data, *given, **{"scale": 1.0} | named)


def _lognormal_profile(request: _Request, loc: Any) -> tuple[Any, Any, Any]:
    """The best shape and scale for this location, and the log-likelihood of a value."""
    (s, _, scale), logs = request.fixed, np.log(request.data - loc)
    centre = logs.mean() if scale is None else np.log(scale)
    variance = np.square(logs - centre).mean()
    s = np.sqrt(variance) if s is None else s
    likelihood = -logs.mean() - np.log(s) - variance / (2 * s * s)
    return s, np.exp(centre) if scale is None else scale, likelihood


def _lognormal_location(request: _Request) -> Any:
    """The best of a grid of gaps below the least value, refined by golden sections.

    The likelihood grows without bound as the gap closes, so the least gap competes too.
    """
    least, width = request.data.min(), np.ptp(request.data)
    spacing, points, stride = _spacing(least), 28, 2.0

    def location(t: Any) -> Any:
        return least - np.maximum(width * np.exp(t), spacing)

    def likelihood(t: Any) -> Any:
        return _lognormal_profile(request, location(t))[2]

    def scan(i: Any, best: Any, highest: Any, last: Any) -> list[Any]:
        value = likelihood(t := 18 - stride * (points - 1 - i))
        is_best = (value > highest) & (value > last)
        return [np.where(is_best, t, best), np.where(is_best, value, highest), value]

    def section(_: Any, best: Any, highest: Any, near: Any, far: Any) -> list[Any]:
        value = likelihood(t := far + _GOLDEN * (best - far))
        better, worse = (t, value, best, far), (best, highest, t, near)
        return [np.where(value > highest, *pair) for pair in zip(better, worse, strict=True)]

    best, highest, _ = for_each(points, scan, [-math.inf, -math.inf, math.inf])
    ends = best - stride, best + stride / _GOLDEN
    best, highest, *_ = for_each(32, section, [best, highest, *ends])
    found = location(np.where(highest > likelihood(-math.inf), best, -math.inf))
    return detached(found, _A_FIT)


@implements(theirs.lognorm.fit, padding=Padding.OWN)
def _fit_lognormal(data: Any, *given: Any, **named: Any) -> tuple[Any, ...]:
    request = _request(theirs.lognorm, data, given, named)
    if (loc := request.fixed[1]) is None:
        loc = _lognormal_location(request)
    fail_where(request.data.min() <= loc, ValueError, "the data must lie above the location")
    s, scale, _ = _lognormal_profile(request, loc)
    is_flat = np.ptp(request.data) == 0 if request.fixed[0] is request.fixed[2] is None else False
    fail_where(is_flat | ~np.greater(s, 0) | (scale <= 0), theirs.FitError, _NO_FIT)
    return s, loc, scale
