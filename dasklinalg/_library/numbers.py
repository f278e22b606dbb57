"""Python's own numbers, `math` and `cmath`. They raise where NumPy would give NaN or Inf."""

from __future__ import annotations

import cmath
import functools
import math
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.constants import any_length, lifted
from dasklinalg._frontend.tracers.elementwise import from_parts
from dasklinalg._frontend.tracers.integers import INT64, bounds_of, check_fits, exactly_as
from dasklinalg._frontend.tracers.limits import give_up_where
from dasklinalg._frontend.tracers.long_integers import Long, long_of, pieces_of
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.status import fail_where, missing_where
from dasklinalg._frontend.tracers.trace import modelled, refuse
from dasklinalg._library.common import check_lengths
from dasklinalg._linalg.operations import special

_FIRST_FACTORIAL_BEYOND_FLOATS = 171


def _number(x: Any, error_class: type[Exception] = TypeError) -> Any:
    x = any_length(x)
    fail_where(x.size != 1, error_class, "only an array of one entry can be made a number")
    return x.ravel()[0] if x.ndim else x.copy()


def _real(x: Any) -> Any:
    return (x if isinstance(x, Long) else _number(x)).astype(float)


def as_in_python(x: Any) -> Any:
    """In the dtype of Python's own number of its kind."""
    return x.astype({"b": bool, "f": float, "c": complex}.get(x.dtype.kind, INT64))


@implements(np.ndarray.item, padding=Padding.OWN)
def _item(x: Any, *index: Any) -> Any:
    if index:
        key = index if len(index) > 1 else index[0]
        x = x[key] if isinstance(key, tuple) else x.ravel()[key]
    return as_in_python(_number(x, ValueError)).as_python()


@implements(float, padding=Padding.OWN)
def _float(x: Any) -> Any:
    return _real(x).as_python()


@implements(int, math.trunc, padding=Padding.OWN)
def _int(x: Any) -> Any:
    if isinstance(x, Long):
        return x
    x = _number(x)
    if x.dtype.kind == "f":
        missing_where(np.isnan(x), ValueError, "cannot convert float NaN to integer")
        fail_where(np.isinf(x), OverflowError, "cannot convert float infinity to integer")
        exact = x.astype(np.float64)
        check_fits((exact < -(2.0**63)) | (exact >= 2.0**63), INT64)
    return (exactly_as(x, INT64) if x.dtype.kind in "iu" else x.astype(INT64)).as_python()


@implements(complex)
def _complex(real: Any = 0, imag: Any = 0) -> Any:
    real, imag = (_number(x).astype(complex) for x in (real, imag))
    return from_parts(real.real - imag.imag, imag.real + real.imag).as_python()


def _product_error(x: Any, y: float) -> Any:
    """What rounding takes from ``x * y``, by Dekker's products of halves."""

    def halves(number: Any) -> tuple[Any, Any]:
        spread = number * (2.0**27 + 1)
        high = spread - (spread - number)
        return high, number - high

    (a, b), (c, d) = halves(x), halves(y)
    return a * c - x * y + a * d + b * c + b * d


def _rounded_exactly(x: Any, digits: int) -> Any:
    """Unlike NumPy, Python sees that 2.675 is stored as less, and rounds it to 2.67."""
    if not 0 <= digits <= 22:
        refuse("A number of digits that is not from 0 to 22", "Use np.round.")
    scale = 10.0**digits
    scaled, error = x * scale, _product_error(x, scale)
    is_false_tie = (scaled - np.floor(scaled) == 0.5) & (error != 0)
    whole = np.rint(np.where(is_false_tie, scaled + np.sign(error) / 2, scaled))
    return np.where(abs(scaled) < 2.0**52, whole / scale, x)


@implements(round)
def _round(number: Any, ndigits: int | None = None) -> Any:
    if number.ndim:
        raise modelled(TypeError("type numpy.ndarray doesn't define __round__ method"))
    if ndigits is None:
        return _int(np.round(number))
    rounded = np.round(number, ndigits)
    if number.is_python is not False and number.dtype == float:
        rounded = np.where(number.is_python, _rounded_exactly(number.copy(), ndigits), rounded)
    return rounded.as_python(number.is_python)


implements(abs, padding=Padding.OWN, synonym_of=np.absolute)(abs)
implements(divmod, padding=Padding.OWN)(divmod)


@implements(pow, padding=Padding.OWN, synonym_of=np.power)
def _pow(base: Any, exp: Any) -> Any:
    return base**exp


def _converted(scalar_type: type, x: Any) -> Any:
    if getattr(x, "is_python", False) is True and np.dtype(scalar_type).kind in "iu":
        return exactly_as(_int(x), np.dtype(scalar_type)).copy()
    return x.astype(scalar_type, copy=not x.ndim)


for _type in {np.dtype(code).type for code in "?bhiqlBHIQLefdFD"}:
    implements(_type, padding=Padding.OWN)(functools.partial(_converted, _type))


@implements(math.floor)
def _floor(x: Any) -> Any:
    return _int(np.floor(_number(x)))


@implements(math.ceil)
def _ceil(x: Any) -> Any:
    return _int(np.ceil(_number(x)))


_DOMAIN_ERROR = ValueError, "math domain error"
_RANGE_ERROR = OverflowError, "math range error"


def _as_in_math(function: Any, for_nan: Any, for_inf: Any, *arguments: Any) -> Any:
    """With the errors, if any, for a NaN or an Inf that was not among the arguments."""
    if function is np.isnan and _number(*arguments).dtype.kind in "iu":
        # SciPy asks that of every size, which would otherwise be None on a path of its own.
        return False
    given = list(map(_real, arguments))
    result = function(*given)
    if for_nan:
        fail_where(np.isnan(result) & ~np.isnan(np.stack(given)).any(), *for_nan)
    if for_inf:
        fail_where(np.isinf(result) & np.isfinite(np.stack(given)).all(), *for_inf)
    return result.as_python()


def _as_in_numpy(names: str, for_nan: Any = None, for_inf: Any = None) -> None:
    for name in names.split():
        implementation = functools.partial(_as_in_math, getattr(np, name), for_nan, for_inf)
        implements(getattr(math, name))(implementation)


_as_in_numpy("atan atan2 asinh tanh fabs copysign degrees radians cbrt isnan isinf isfinite")
_as_in_numpy("sqrt sin cos tan asin acos acosh fmod", for_nan=_DOMAIN_ERROR)
_as_in_numpy("log2 log10 log1p atanh", for_nan=_DOMAIN_ERROR, for_inf=_DOMAIN_ERROR)
_as_in_numpy("exp exp2 expm1 sinh cosh", for_inf=_RANGE_ERROR)


def _nearest_remainder(x: Any, y: Any) -> Any:
    """IEEE 754's, for the nearest quotient and the even one of a tie. Each step is exact."""
    size, period = abs(x), abs(y)
    below = np.fmod(size, period)
    above = period - below
    is_odd = np.fmod(size, 2 * period) >= period
    is_up = (below > above) | ((below == above) & is_odd)
    return np.where(is_up, -above, below)[()] * np.copysign(1.0, x)


implements(math.remainder)(functools.partial(_as_in_math, _nearest_remainder, _DOMAIN_ERROR, None))
_as_in_numpy("nextafter")


@implements(math.modf)
def _modf(x: Any) -> Any:
    whole = np.trunc(x := _real(x))
    return np.copysign(np.where(np.isinf(x), 0, x - whole), x).as_python(), whole.as_python()


@implements(math.frexp)
def _frexp(x: Any) -> Any:
    mantissa, exponent = np.frexp(_real(x))
    return mantissa.as_python(), exponent.astype(INT64).as_python()


def _integer(x: Any) -> Any:
    if (x := _number(x)).dtype.kind not in "biu":
        raise modelled(TypeError(f"{x.dtype} cannot be interpreted as an integer"))
    return _int(x)


@implements(math.ldexp)
def _ldexp(x: Any, i: Any) -> Any:
    # Unlike the others, it takes none of NumPy's integers.
    is_python = type(i) is int or (i.dtype.kind in "bi" and getattr(i, "is_python", False))
    fail_where(np.logical_not(is_python), TypeError, "Expected an int as second argument to ldexp.")
    return _as_in_math(lambda own: np.ldexp(own, _integer(i)), None, _RANGE_ERROR, x)


@implements(math.gcd)
def _gcd(*integers: Any) -> Any:
    divisor: Any = functools.reduce(np.gcd, map(_integer, integers))
    return abs(divisor).as_python()


@implements(math.log)
def _log(x: Any, base: Any = None) -> Any:
    logarithm = _as_in_math(np.log, _DOMAIN_ERROR, _DOMAIN_ERROR, x)
    return logarithm if base is None else logarithm / _log(base)


@implements(math.pow)
def _math_pow(x: Any, y: Any) -> Any:
    fail_where((_real(x) == 0) & (_real(y) < 0) & np.isfinite(y), *_DOMAIN_ERROR)
    return _as_in_math(np.power, _DOMAIN_ERROR, _RANGE_ERROR, x, y)


@implements(math.erf)
def _erf(x: Any) -> Any:
    return special.erf(_real(x)).as_python()


@implements(math.erfc)
def _erfc(x: Any) -> Any:
    return special.erfc(_real(x)).as_python()


@implements(math.gamma)
def _gamma(x: Any) -> Any:
    fail_where(_real(x) == 0, *_DOMAIN_ERROR)
    return _as_in_math(special.gamma, _DOMAIN_ERROR, _RANGE_ERROR, x)


@implements(math.lgamma)
def _lgamma(x: Any) -> Any:
    x = _real(x)
    return _as_in_math(special.gammaln, None, _DOMAIN_ERROR, np.where(np.isinf(x), math.inf, x))


@implements(math.factorial)
def _factorial(n: Any) -> Any:
    if n.dtype.kind not in "biu":
        raise modelled(TypeError("factorial() takes an integer"))
    fail_where(n < 0, ValueError, "factorial() not defined for negative values")
    n = _int(n)
    count = min(max(bounds_of(n)[1], 0), _FIRST_FACTORIAL_BEYOND_FLOATS) + 1
    lows, beyonds = zip(*(pieces_of(math.factorial(i)) for i in range(count)), strict=True)
    low = np.take(lifted(lows), n, mode="clip").as_python()
    if not any(beyonds):
        return low
    floats = [beyond or float(low) for low, beyond in zip(lows, beyonds, strict=True)]
    return long_of(low, np.take(lifted(floats), n, mode="clip"))


@implements(math.hypot)
def _hypot(*coordinates: Any) -> Any:
    return functools.reduce(np.hypot, map(_real, coordinates), lifted(0.0)).as_python()


@implements(math.dist)
def _dist(p: Any, q: Any) -> Any:
    check_lengths(np.shape(p), np.shape(q), "both points must have the same number of dimensions")
    return _float(np.hypot.reduce(lifted(p, float) - lifted(q, float)))


@implements(math.isclose)
def _isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    a, b = _real(a), _real(b)
    tolerance = np.maximum(rel_tol * np.maximum(abs(a), abs(b)), abs_tol)
    return ((a == b) | np.isfinite(a) & np.isfinite(b) & (abs(a - b) <= tolerance)).as_python()


def _as_in_cmath(function: Any, for_inf: Any, z: Any, /) -> Any:
    z = _number(z).astype(complex)
    give_up_where(np.isinf(z), "a function of cmath is given an infinite number")
    result = function(z)
    fail_where(np.isinf(result) & np.isfinite(z), *for_inf)
    return result.as_python()


for _names, _error in (
    ("sqrt exp sin cos tan sinh cosh tanh asin acos asinh acosh", _RANGE_ERROR),
    ("log log10 atan atanh", _DOMAIN_ERROR),
):
    for _name in _names.split():
        implements(getattr(cmath, _name))(
            functools.partial(_as_in_cmath, getattr(np, _name), _error)
        )


@implements(cmath.phase)
def _phase(z: Any) -> Any:
    return np.angle(_number(z).astype(complex)).as_python()
