"""Polynomials, in both of NumPy's orders of coefficients."""

from __future__ import annotations

import dataclasses
import functools
import operator
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import polynomial as ascending

from dasklinalg._frontend.python.calls.functions import like_a_users
from dasklinalg._frontend.tracers.constants import any_length, holds_tracer, lifted
from dasklinalg._frontend.tracers.elementwise import common_type
from dasklinalg._frontend.tracers.limits import give_up_where
from dasklinalg._frontend.tracers.ragged import parts, ragged
from dasklinalg._frontend.tracers.registry import Masks, Padding, implements
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._library.common import floating, number_or_array, on_axis, with_ndim
from dasklinalg._library.poly1d import Polynomial, padded_coefficients

_MOST_WRITTEN_OUT = 32


def _horner(coefficients: Any, are_counted: Any, x: Any) -> Any:
    value = np.zeros_like(x)
    for i in range(len(coefficients)):
        further = value * x + coefficients[i]
        value = further if are_counted is None else np.where(are_counted[i], further, value)
    return value


@implements(np.polyval, padding=Padding.OWN, masks=Masks.KEPT)
def _polyval(p: Any, x: Any) -> Any:
    if isinstance(p, Polynomial) or isinstance(x, np.poly1d):
        return Polynomial(p)(x)
    x = any_length(x)
    coefficients, (extent, *_) = parts(p.coeffs if isinstance(p, np.poly1d) else p)
    # As in a user's function, a long loop is then not written out.
    horner = like_a_users(_horner) if len(coefficients) > _MOST_WRITTEN_OUT else _horner
    return horner(coefficients, extent and extent.valid, x)


@implements(ascending.polyval, padding=Padding.OWN, masks=Masks.KEPT)
def _ascending_polyval(x: Any, c: Any) -> Any:
    x, c = number_or_array(x), floating(c)
    if c.ndim > 1:
        c = c[(..., *[None] * np.ndim(x))]
    return _polyval(c[::-1], any_length(x).astype(common_type(x, c)))


def _count_of_terms(degree: Any) -> int:
    if operator.index(degree) < 0:
        raise ValueError("expected deg >= 0")
    return operator.index(degree) + 1


def _powers(x: Any, count: int) -> Any:
    """From the zeroth on, along a new last axis."""
    if count < 0:
        raise ValueError("the number of powers must not be negative")
    powers = [np.ones_like(x), x]
    for _ in range(count - 2):
        powers.append(powers[-1] * x)
    return np.stack(powers, -1)[..., :count]


@implements(np.vander, padding=Padding.OWN)
def _vander(x: Any, N: Any = None, increasing: bool = False) -> Any:
    x = any_length(x)
    if x.ndim != 1:
        raise ValueError("x must be a one-dimensional array or sequence.")
    powers = _powers(x.astype(np.result_type(x.dtype, int)), len(x) if N is None else N)
    return powers if increasing else powers[:, ::-1]


@implements(ascending.polyvander, padding=Padding.OWN)
def _ascending_vander(x: Any, deg: int) -> Any:
    x = np.atleast_1d(floating(x))
    powers = _powers(x, _count_of_terms(deg))
    # Here, the zeroth power of what is not finite is NaN.
    powers[..., 0] += 0 * x
    return powers


class _Fit(NamedTuple):
    coefficients: Any
    #: The matrix that was solved with: weighted, and with its columns divided by the scales.
    design: Any
    scales: Any
    residuals: Any
    rank: Any
    singular_values: Any
    rcond: Any

    def diagnostics(self) -> list[Any]:
        """NumPy gives residuals only for a fit of full rank that has points to spare."""
        rows, columns = self.design.shape
        has_residuals = (self.rank == columns) & (rows > columns)
        residuals = self.residuals[np.broadcast_to(has_residuals, self.residuals.shape)]
        return [residuals, self.rank.astype(np.int32), self.singular_values, self.rcond]


def _fit(x: Any, y: Any, design: Any, rcond: Any, weights: Any) -> _Fit:
    y = floating(y)
    if x.ndim != 1 or y.ndim not in (1, 2):
        raise TypeError("expected a vector for x, and a vector or a matrix for y")
    fail_where(x.size == 0, TypeError, "expected non-empty vector for x")
    fail_where(x.size != y.shape[0], TypeError, "expected x and y to have same length")
    if weights is not None:
        weights = floating(weights)
        fail_where(x.size != weights.size, TypeError, "expected w and y to have the same length")
        design, y = design * weights[:, None], y * on_axis(weights, 0, y.ndim)
    norms = np.linalg.norm(design, axis=0)
    scales = np.where(norms == 0, 1, norms)
    design, cutoff = design / scales, rcond
    if rcond is None:
        # The cutoff of lstsq is one for all items, so it goes by the most points there can be.
        eps = np.finfo(x.dtype).eps
        rcond, cutoff = x.size * eps, len(parts(x)[0]) * eps
    solution, residuals, rank, values = np.linalg.lstsq(design, y, cutoff)
    return _Fit((solution.T / scales).T, design, scales, residuals, rank, values, rcond)


@implements(np.polyfit, padding=Padding.OWN)
def _polyfit(
    x: Any, y: Any, deg: int, rcond: Any = None, full: bool = False, w: Any = None, cov: Any = False
) -> Any:
    x, count = floating(x), _count_of_terms(deg if holds_tracer(deg) else int(deg))
    fit = _fit(x, y, _vander(x, count), rcond, w)
    fail_where((fit.design == 0).all(0).any(), np.linalg.LinAlgError, "x is zero throughout")
    if full:
        return fit.coefficients, *fit.diagnostics()
    if not cov:
        return fit.coefficients
    unscaled = np.linalg.inv(fit.design.T @ fit.design) / np.outer(fit.scales, fit.scales)
    if np.ndim(y) == 2:
        unscaled = unscaled[..., None]
    if cov == "unscaled":
        return fit.coefficients, unscaled
    fail_where(x.size <= count, ValueError, "there are too few points to scale the covariance")
    return fit.coefficients, unscaled * (fit.residuals / np.subtract(x.size, count))


@implements(ascending.polyfit, padding=Padding.OWN)
def _ascending_polyfit(
    x: Any, y: Any, deg: int, rcond: Any = None, full: bool = False, w: Any = None
) -> Any:
    if np.ndim(deg):
        refuse("A list of degrees", "Fit those columns of polyvander with np.linalg.lstsq.")
    x = floating(x)
    fit = _fit(x, y, _powers(x, _count_of_terms(deg)), rcond, w)
    return (fit.coefficients, fit.diagnostics()) if full else fit.coefficients


@implements(np.polyder)
def _polyder(p: Any, m: int = 1) -> Any:
    if m < 0:
        raise ValueError("Order of derivative must be positive (see polyint)")
    for _ in range(m):
        p = p[:-1] * np.arange(len(p) - 1, 0, -1)
    return p


@implements(ascending.polyder)
def _ascending_polyder(c: Any, m: int = 1) -> Any:
    c = floating(c)
    if c.ndim != 1:
        refuse("Several polynomials", "Write a loop over the columns.")
    if m >= len(c):
        return c[:1] * 0
    return _polyder(c[::-1], m)[::-1].astype(c.dtype)


@implements(np.polyint)
def _polyint(p: Any, m: int = 1, k: Any = None) -> Any:
    if m < 0:
        raise ValueError("Order of integral must be positive (see polyder)")
    constants = with_ndim(0.0 if k is None else k, 1)
    if len(constants) == 1 and m > 1:
        constants = constants * np.ones(m)
    if len(constants) < m:
        raise ValueError("k must be a scalar or a rank-1 array of length 1 or >m.")
    for i in range(m):
        p = np.append(lifted(p) / np.arange(len(p), 0, -1), constants[i])
    return p


def _termwise(ufunc: np.ufunc, a1: Any, a2: Any) -> Any:
    if isinstance(a1, np.poly1d) or isinstance(a2, np.poly1d):
        return Polynomial(a1) + a2 if ufunc is np.add else Polynomial(a1) - a2
    vectors = [with_ndim(x, 1) for x in (a1, a2)]
    return ufunc(*(np.pad(x, (max(map(len, vectors)) - len(x), 0)) for x in vectors))


implements(np.polyadd)(functools.partial(_termwise, np.add))
implements(np.polysub)(functools.partial(_termwise, np.subtract))


@implements(np.polymul)
def _polymul(a1: Any, a2: Any) -> Any:
    if isinstance(a1, np.poly1d) or isinstance(a2, np.poly1d):
        return Polynomial(a1) * Polynomial(a2)
    data, (extent,) = parts(np.convolve(Polynomial(a1).coeffs, Polynomial(a2).coeffs))
    # Only a leading zero makes it shorter, so it may serve where a fixed shape is needed.
    return ragged(data, [extent and dataclasses.replace(extent, is_window=True)])


@implements(np.trim_zeros, padding=Padding.OWN, takes_sequences=True)
def _trim_zeros(filt: Any, trim: str = "fb") -> Any:
    if isinstance(filt, list | tuple) or filt.ndim != 1:
        refuse("Anything but an array with one axis", "Make one with np.ravel.")
    np.trim_zeros(np.ones(1), trim)  # type: ignore[arg-type]  # It checks the letters.
    front, back = (((x != 0).cumsum() == 0).sum() for x in (filt, filt[::-1]))
    ends = trim.lower()
    return filt[front if "f" in ends else None : filt.size - back if "b" in ends else None]


@implements(np.roots)
def _roots(p: Any) -> Any:
    if (p := with_ndim(floating(padded_coefficients(p)), 1)).ndim != 1:
        raise ValueError("Input must be a rank-1 array.")
    if len(p) < 2:
        return lifted(np.zeros(0))
    give_up_where(p[0] == 0, "with a leading zero, there would be fewer roots")
    companion = np.vstack([-p[1:] / p[0], np.eye(len(p) - 2, len(p) - 1, dtype=p.dtype)])
    return np.linalg.eigvals(companion)
