"""Python's own numbers, and `math`. They raise where NumPy would give NaN or Inf."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dasklinalg._language.constants import lifted
from dasklinalg._language.elementwise import from_parts
from dasklinalg._language.indexing import cast_for_assignment
from dasklinalg._language.integers import INT64
from dasklinalg._language.ragged import Ragged
from dasklinalg._language.status import fail_where
from dasklinalg._language.values import VOCABULARY, implements
from dasklinalg._library import special
from dasklinalg._library.common import for_any_length


def _number(x: Any) -> Any:
    if isinstance(x, Ragged):
        fail_where(x.size != 1, TypeError, "only an array of one entry can be made a number")
        return x.ravel()[0]
    if (x := lifted(x)).size != 1:
        raise TypeError("only an array of one entry can be made a number")
    return x.reshape(())


def _item(x: Any, *index: Any) -> Any:
    x = _number(x[index] if len(index) > 1 else x.ravel()[index[0]] if index else x)
    return x.astype({"b": bool, "f": float, "c": complex}.get(x.dtype.kind, INT64)).as_python()


VOCABULARY["item"] = _item


@for_any_length(float)
def _float(x: Any) -> Any:
    return _number(x).astype(float).as_python()


@for_any_length(int, math.trunc)
def _int(x: Any) -> Any:
    return cast_for_assignment(_number(x), INT64).as_python()


@implements(complex)
def _complex(real: Any = 0, imag: Any = 0) -> Any:
    real, imag = (_number(x).astype(complex) for x in (real, imag))
    return from_parts(real.real - imag.imag, imag.real + real.imag).as_python()


@implements(round)
def _round(number: Any, ndigits: int | None = None) -> Any:
    if number.ndim:
        raise TypeError("type numpy.ndarray doesn't define __round__ method")
    return (
        _int(np.round(number))
        if ndigits is None
        else np.round(number, ndigits).as_python(number.is_python)
    )


for_any_length(abs)(lambda x: x.__abs__())
for_any_length(pow)(lambda base, exp: base**exp)
for_any_length(divmod)(lambda x, y: (x // y, x % y))
implements(math.floor)(lambda x: _int(np.floor(_number(x))))
implements(math.ceil)(lambda x: _int(np.ceil(_number(x))))
for _code in "?bhilBHILefdFD":
    _dtype = np.dtype(_code)
    for_any_length(_dtype.type)(functools.partial(lambda dtype, x: x.astype(dtype), _dtype))


def _of_math(name: str, function: Callable[..., Any], can: str = "") -> None:
    """``can`` says which of NaN, poles and overflow the function may make of proper arguments."""

    def apply(*arguments: Any) -> Any:
        given = [_number(x).astype(float) for x in arguments]
        result = function(*given)
        if "nan" in can:
            is_lost = np.isnan(result) & ~np.isnan(np.stack(given)).any()
            fail_where(is_lost, ValueError, "math domain error")
        if "pole" in can or "overflow" in can:
            error = (
                (ValueError, "math domain error")
                if "pole" in can
                else (OverflowError, "math range error")
            )
            fail_where(np.isinf(result) & np.isfinite(np.stack(given)).all(), *error)
        return result.as_python()

    implements(getattr(math, name))(apply)


_of_math("hypot", lambda *lengths: functools.reduce(np.hypot, lengths, 0.0))
for _can, _names in {
    "nan": "sqrt sin cos tan asin acos acosh fmod",
    "nan pole": "log2 log10 log1p atanh",
    "overflow": "exp exp2 expm1 sinh cosh",
    "": "atan atan2 asinh tanh fabs copysign degrees radians cbrt isnan isinf isfinite",
}.items():
    for _name in _names.split():
        _of_math(_name, getattr(np, _name), _can)
_of_math(
    "log", lambda x, base=None: np.log(x) if base is None else np.log(x) / np.log(base), "nan pole"
)
_of_math("pow", np.power, "nan overflow")
_of_math("erf", special.erf)
_of_math("erfc", special.erfc)
_of_math("lgamma", special.gammaln, "pole")
implements(math.dist)(lambda p, q: _float(np.linalg.norm(lifted(p, float) - lifted(q, float))))


@implements(math.isclose)
def _isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    a, b = (_number(x).astype(float) for x in (a, b))
    tolerance = np.maximum(rel_tol * np.maximum(abs(a), abs(b)), abs_tol)
    return ((a == b) | np.isfinite(a) & np.isfinite(b) & (abs(a - b) <= tolerance)).as_python()
