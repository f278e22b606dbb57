"""The distributions of `scipy.stats`: their arguments, location and scale, support and moments.

SciPy picks out the entries that lie in the support, and gives those to a distribution's own
formula. Here the formula is traced for all entries, with NaN in place of the others.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import scipy.stats as theirs

from dasklinalg._frontend.python.control.special import call
from dasklinalg._frontend.tracers.constants import lifted
from dasklinalg._frontend.tracers.ragged import aligned, ragged, validity
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.trace import modelled, refuse
from dasklinalg._library.common import in_double_precision
from dasklinalg._library.scipy_stats.distribution_formulas import NORMAL, formula, private

_INF = math.inf
#: What each method gives below the support and above it.
_OUTSIDE = {
    **dict.fromkeys(("pdf", "pmf"), (0, 0)),
    **dict.fromkeys(("logpdf", "logpmf"), (-_INF, -_INF)),
    **{"cdf": (0, 1), "sf": (1, 0), "logcdf": (-_INF, 0), "logsf": (0, -_INF)},
}


def _parsed(parser: Callable[..., Any], given: Sequence[Any], named: Mapping[str, Any]) -> Any:
    try:
        return parser(*given, **named)
    except TypeError as error:
        raise modelled(error) from None


def shape_names(family: Any) -> list[str]:
    return str(family.shapes or "").replace(",", " ").split()


def _real(x: Any) -> Any:
    if (x := in_double_precision(x)).dtype.kind == "c":
        refuse("A complex argument")
    return x


class Member:
    """A distribution with its parameters, which are tracers of fixed shapes that broadcast."""

    def __init__(self, family: Any, shapes: Sequence[Any], loc: Any, scale: Any) -> None:
        self.family, self.shapes, self.loc, self.scale = family, shapes, loc, scale
        self.is_discrete = isinstance(family, theirs.rv_discrete)
        self.is_valid = (scale > 0) & lifted(self.ask("_argcheck"), bool)
        self.low, self.high = self.ask("_get_support")

    def ask(self, name: str, *first: Any, **keywords: Any) -> Any:
        return call(private(self.family, name), *first, *self.shapes, **keywords)

    def standard(self, method: str, z: Any, is_inside: Any) -> Any:
        """The method for a location of 0 and a scale of 1. It means nothing outside."""
        return formula(self.family, method)(np.where(is_inside, z, math.nan), *self.shapes)

    def at(self, method: str, x: Any) -> Any:
        z, (below, above) = (x - self.loc) / self.scale, _OUTSIDE[method]
        if not self.is_discrete:
            is_inside = self.ask("_support_mask" if below == above else "_open_support_mask", z)
        elif below == above:
            is_inside = (self.low <= z) & (z <= self.high) & self.ask("_nonzero", z)
        else:
            is_inside = (self.low <= z) & (z < self.high) & np.isfinite(z)
        found = self.standard(method, z, is_inside & self.is_valid)
        if method == "pdf":
            found = found / self.scale
        elif method == "logpdf":
            found = found - np.log(self.scale)
        elif self.is_discrete and not method.startswith("log"):
            found = np.clip(found, 0, 1)
        found = np.where(is_inside, found, np.where(z >= self.high, above, below))
        return np.where(self.is_valid & ~np.isnan(z), found, math.nan)

    def quantile(self, method: str, q: Any) -> Any:
        is_inside, low = (q > 0) & (q < 1), self.low - self.is_discrete
        first, last = (low, self.high) if method == "ppf" else (self.high, low)
        end = np.where(q == 0, first, np.where(q == 1, last, math.nan))
        found = np.where(is_inside, self.standard(method, q, is_inside & self.is_valid), end)
        return np.where(self.is_valid, found * self.scale + self.loc, math.nan)

    def moments(self, letters: str) -> list[Any]:
        keywords = {"moments": letters} if private(self.family, "_stats_has_moments") else {}
        mean, variance, *others = self.ask("_stats", **keywords)
        if mean is None:
            mean = self.ask("_munp", 1)
        if variance is None and "v" in letters:
            variance = np.where(np.isinf(mean), _INF, self.ask("_munp", 2) - mean**2)
        found = dict(zip("sk", others, strict=True)) | {"m": mean * self.scale + self.loc}
        found["v"] = None if variance is None else variance * self.scale * self.scale
        if any(found[letter] is None for letter in found if letter in letters):
            refuse(f"The option moments={letters!r} of this distribution")
        is_valid = self.is_valid & ~np.isnan(self.loc)
        return [np.where(is_valid, found[x], math.nan) for x in "mvsk" if x in letters]


def _on_arrays(
    function: Callable[..., Sequence[Any]], family: Any, parsed: Sequence[Any], *points: Any
) -> list[Any]:
    """``function(member, *points)``, for arguments that broadcast and may be selections."""
    shapes, loc, scale = parsed
    data, extents = aligned([_real(x) for x in (*shapes, loc, scale, *points)])
    if points and (valid := validity(extents)) is not None:
        data[-1] = np.where(valid, data[-1], math.nan)
    whole, count = np.broadcast_shapes(*(x.shape for x in data)), len(shapes)
    # SciPy's formulas count on vectors of one length, or of a single entry.
    if len(whole) != 1 or points:
        data = [(x if x.size == 1 else np.broadcast_to(x, whole)).ravel() for x in data]
    member = Member(family, data[:count], *data[count : count + 2])
    found = (np.broadcast_to(x, math.prod(whole)) for x in function(member, *data[count + 2 :]))
    return [ragged(x.reshape(whole).copy(), extents)[()] for x in found]


def _method(name: str, family: Any, /, *given: Any, **named: Any) -> Any:
    point = "q" if name in ("ppf", "isf") else "k" if hasattr(family, "pmf") else "x"
    if not (given or point in named):
        raise modelled(TypeError(f"{name}() lacks its argument {point!r}"))
    x, *given = given or [named.pop(point)]  # type: ignore[assignment]
    parsed = _parsed(private(family, "_parse_args"), given, named)
    if type(family) is type(theirs.norm) and name in NORMAL:
        # Its support needs no tests, and its arguments no common shape.
        (x, loc, scale), extents = aligned([_real(y) for y in (x, *parsed[1:])])
        return ragged(NORMAL[name](x, loc, np.where(scale > 0, scale, math.nan)), extents)
    work = Member.quantile if point == "q" else Member.at
    return _on_arrays(lambda member, x: [work(member, name, x)], family, parsed, x)[0]


for _class in theirs.rv_continuous, theirs.rv_discrete:
    for _name in {*_OUTSIDE, "ppf", "isf"} & vars(_class).keys():
        implements(getattr(_class, _name), padding=Padding.OWN)(functools.partial(_method, _name))


@implements(theirs.rv_continuous.stats, padding=Padding.OWN)
def _stats(family: Any, /, *given: Any, **named: Any) -> Any:
    *parsed, letters = _parsed(private(family, "_parse_args_stats"), given, named)
    found = _on_arrays(lambda member: member.moments(letters), family, parsed)
    return found[0] if len(found) == 1 else tuple(found)


@functools.cache
def _frozen_class(is_discrete: bool) -> Any:
    """SciPy's, but for parameters in one form, so that those of two paths can be merged."""

    def forwarding(name: str) -> Callable[..., Any]:
        return lambda frozen, *x, **named: call(
            getattr(frozen.dist, name), *x, **frozen.parameters, **named
        )

    base = type(theirs.poisson(1) if is_discrete else theirs.norm())
    names = (name for name in (*_OUTSIDE, "ppf", "isf") if hasattr(base, name))
    return type(base.__name__, (base,), {name: forwarding(name) for name in names})


@implements(theirs.rv_continuous.freeze, padding=Padding.OWN)
def _freeze(family: Any, /, *given: Any, **named: Any) -> Any:
    shapes, loc, scale = _parsed(private(family, "_parse_args"), given, named)
    is_discrete, names = isinstance(family, theirs.rv_discrete), shape_names(family)
    if len(names) != len(shapes):
        refuse("A distribution with a vector for a parameter")
    frozen = object.__new__(_frozen_class(is_discrete))
    frozen.dist, frozen.args, frozen.kwds = family, given, named
    frozen.a, frozen.b = call(private(family, "_get_support"), *shapes)
    frozen.parameters = dict(zip(names, shapes, strict=True), loc=loc)
    frozen.parameters |= {} if is_discrete else {"scale": scale}
    return frozen


# Any other is frozen by way of its __call__. A record lets cache guards see through these.
for _name in "norm", "lognorm", "t", "chi2", "f", "gamma", "weibull_min", "genextreme":
    _family = getattr(theirs, _name)
    implements(_family, padding=Padding.OWN)(functools.partial(_freeze, _family))
