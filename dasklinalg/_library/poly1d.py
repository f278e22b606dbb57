"""``np.poly1d`` of coefficients that depend on the data."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from dasklinalg._frontend.tracers.constants import any_length, lifted, positions
from dasklinalg._frontend.tracers.dispatch import apply
from dasklinalg._frontend.tracers.integers import INT64
from dasklinalg._frontend.tracers.ragged import Extent, Ragged
from dasklinalg._frontend.tracers.registry import implements
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._library.common import with_ndim

#: These give a polynomial for one, and no result of theirs depends on its leading zeros.
_CLOSED = (np.polyadd, np.polysub, np.polyder, np.polyint)


def padded_coefficients(x: Any) -> Any:
    """Of a polynomial. Anything else stays as it is."""
    if isinstance(x, Polynomial):
        return x._padded
    return lifted(x.coeffs) if isinstance(x, np.poly1d) else x


def _lacking(what: str, way_round: str) -> Callable[..., NoReturn]:
    return lambda *arguments, **keywords: refuse(f"{what} an np.poly1d of the data", way_round)


def _is_number(x: Any) -> bool:
    return not isinstance(x, np.poly1d) and any_length(x).is_scalar


class Polynomial(np.poly1d):
    """It keeps the leading zeros that NumPy drops, and hides them from whoever could tell."""

    def __init__(self, coefficients: Any, variable: str = "x") -> None:
        padded = with_ndim(lifted(padded_coefficients(coefficients)), 1)
        if padded.ndim > 1:
            raise ValueError("Polynomial must be 1d only.")
        self._padded = padded if padded.size else lifted([0], padded.dtype)
        self._variable = variable

    @property
    def coeffs(self) -> Any:
        places, last = positions(len(self._padded), INT64), len(self._padded) - 1
        first = ((self._padded != 0) | (places == last)).argmax()
        extent = Extent(places >= first, first, last + 1 - first, is_window=True)
        return Ragged(self._padded, [extent])

    @coeffs.setter
    def coeffs(self, value: Any) -> None:
        if getattr(value, "data", None) is not self._padded:
            raise AttributeError("Cannot set attribute")

    @property
    def order(self) -> Any:
        return self.coeffs.size - 1

    @property
    def roots(self) -> Any:
        return np.roots(self._padded)

    c = coef = coefficients = coeffs
    o, r = order, roots

    def deriv(self, m: Any = 1) -> Polynomial:
        return Polynomial(np.polyder(self._padded, m))

    def integ(self, m: Any = 1, k: Any = 0) -> Polynomial:
        return Polynomial(np.polyint(self._padded, m, k))

    def __call__(self, val: Any) -> Any:
        if isinstance(val, np.poly1d):
            inner = Polynomial(val)
            return functools.reduce(lambda y, c: inner * y + c, self._padded, 0)
        return np.polyval(self._padded, val)

    def __getitem__(self, val: Any) -> Any:
        is_inside = (val >= 0) & (val < len(self._padded))
        found = apply(np.take, (self._padded[::-1], val), {"mode": "clip"})
        return np.where(is_inside, found, np.zeros_like(found))

    def __len__(self) -> int:
        return len(self.coeffs.fixed()) - 1

    def __iter__(self) -> Iterator[Any]:
        return iter(self.coeffs)

    def __neg__(self) -> Polynomial:
        return Polynomial(-self._padded)

    def __add__(self, other: Any) -> Polynomial:
        return Polynomial(np.polyadd(self._padded, padded_coefficients(other)))

    def __sub__(self, other: Any) -> Polynomial:
        return Polynomial(np.polysub(self._padded, padded_coefficients(other)))

    def __rsub__(self, other: Any) -> Polynomial:
        return Polynomial(np.polysub(padded_coefficients(other), self._padded))

    def __mul__(self, other: Any) -> Polynomial:
        if _is_number(other):
            return Polynomial(self._padded * other)
        return Polynomial(np.convolve(self._padded, padded_coefficients(other)))

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Any) -> Any:
        return Polynomial(self._padded / other) if _is_number(other) else self._divided()

    def __rtruediv__(self, other: Any) -> Any:
        self._divided()

    def __pow__(self, val: Any) -> Polynomial:
        if operator.index(val) < 0:
            raise ValueError("Power to non-negative integers only.")
        return functools.reduce(operator.mul, [self] * val, Polynomial(1))

    def __eq__(self, other: object) -> Any:
        if not isinstance(other, np.poly1d):
            return NotImplemented
        return np.array_equal(self.coeffs, other.coeffs)

    def __ne__(self, other: object) -> Any:
        return (self == other) ^ True if isinstance(other, np.poly1d) else NotImplemented

    def __str__(self) -> str:
        return str(self._padded)

    def __repr__(self) -> str:
        return f"poly1d({self._padded!r})"

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        if function is np.polyval and not keywords:
            return Polynomial(arguments[0])(arguments[1])
        if function is np.polymul:
            return apply(function, arguments, keywords)
        if function in _CLOSED:
            return Polynomial(apply(function, list(map(padded_coefficients, arguments)), keywords))
        return apply(function, [x.coeffs if x is self else x for x in arguments], keywords)

    _divided = _lacking("Long division with", "Divide its values.")
    __array__ = _lacking("Making an array of", "Take its coeffs.")
    _coeffs = property(_lacking("Copying", "Make a new one of its coeffs."))
    __setitem__ = _lacking("Assignment to", "Make a new one of the changed coefficients.")


@implements(np.poly1d)
def _poly1d(c_or_r: Any, r: bool = False, variable: str | None = None) -> Polynomial:
    if r:
        product = Polynomial(np.ones(1, np.result_type(c_or_r.dtype, 1.0)))
        for root in c_or_r:
            product *= np.stack([np.ones_like(root), -root])
        c_or_r = product
    return Polynomial(c_or_r, variable or "x")
