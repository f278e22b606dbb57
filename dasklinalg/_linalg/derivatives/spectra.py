"""The derivatives of eigenvalues, singular values, their vectors, and functions of them.

A vector whose value is repeated has no derivative, and gets NaN. The matrix functions have one
there, so their rules never divide by a difference of values.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dasklinalg._frontend.derivatives.rules import (
    CALL_RULES,
    detached,
    entered,
    or_zero,
    order,
    outputs_of,
)
from dasklinalg._frontend.tracers.arranging import adjoint, hermitian_from_lower, identity
from dasklinalg._frontend.tracers.constants import positions
from dasklinalg._frontend.tracers.elementwise import from_parts, squared_magnitude
from dasklinalg._ir.operations import NEARLY_LARGEST, Options
from dasklinalg._linalg.derivatives.elimination import exponential_tangent, solved

_ALL_FROM_LOWER = {"lower": True, "subset": None}


def _rounding(values: Any) -> Any:
    return abs(values).max() * (4 * len(values) * float(np.finfo(values.dtype).eps))


def _over(coupling: Any, divisors: Any, rounding: Any) -> Any:
    """NaN where a divisor is only rounding error, unless there is nothing to divide."""
    is_lost = abs(divisors) <= rounding
    is_idle = (coupling == 0) & (not order())
    return np.where(is_lost, np.where(is_idle, coupling, math.nan), coupling / divisors)


def _over_gaps(coupling: Any, values: Any) -> Any:
    """Entry ``i, j`` over ``values[j] - values[i]``, with zeros on the diagonal."""
    quotients = _over(coupling, values - values[:, None], _rounding(values))
    return np.where(identity(len(values), len(values), bool), 0, quotients)


def _phase_drift(v: Any, dv: Any) -> Any:
    """The multiple of each vector to take from its tangent, so that its anchor entry stays real."""
    if v.dtype.kind != "c":
        return 0
    squares = squared_magnitude(v)
    rows = (squares >= NEARLY_LARGEST**2 * squares.max(axis=0)).argmax(axis=0)
    phase = np.where(positions(len(v))[:, None] == rows, (dv / v).imag, 0).sum(axis=0)
    return from_parts(np.zeros_like(phase), phase)


def _read(options: Options, a: Any) -> Any:
    return hermitian_from_lower(a if options["lower"] else adjoint(a))


@entered(CALL_RULES, "eigh", "eigvalsh")
def _eigh(options: Options, outputs: Sequence[Any], *given: Any) -> list[Any]:
    a, b, da, db = given if len(given) == 4 else (given[0], None, given[1], None)
    is_whole = len(outputs) == 2 and not options["subset"]
    w, v = outputs if is_whole else outputs_of("eigh", {**options, "subset": None}, a=a, b=b)
    coupling, shrinking = adjoint(v) @ _read(options, or_zero(da, a)) @ v, 0
    if db is not None:
        metric = adjoint(v) @ _read(options, db) @ v
        coupling, shrinking = coupling - metric * w, metric.diagonal().real / 2
    dv = v @ _over_gaps(coupling, w) - v * shrinking
    first, last = options["subset"] or (0, len(a))
    tangents = coupling.diagonal().real, dv - v * _phase_drift(v, dv)
    return [d[..., first : last + 1] for d in tangents[: len(outputs)]]


def _matched(found: Any, wanted: Any, tangents: Any) -> Any:
    """In the order of another call's eigenvalues, which is the same one but for rounding."""
    distances = abs(found[:, None] - wanted)
    is_in_place = distances.diagonal() <= distances.min(axis=0) + _rounding(wanted)
    is_nearest = positions(len(found))[:, None] == distances.argmin(axis=0)
    return np.where(is_in_place, tangents, np.where(is_nearest, tangents[:, None], 0).sum(axis=0))


@entered(CALL_RULES, "eig", "eigvals")
def _eig(options: Options, outputs: Sequence[Any], a: Any, da: Any) -> list[Any]:
    w, v = outputs if len(outputs) == 2 else outputs_of("eig", {}, a=a)
    coupling = solved(v, da @ v)
    if len(outputs) == 1:
        return [_matched(w, outputs[0], coupling.diagonal())]
    dv = v @ _over_gaps(coupling, w)
    dv = dv - v * (v.conj() * dv).real.sum(axis=0)
    return [coupling.diagonal(), dv - v * _phase_drift(v, dv)]


def _thin_svd(a: Any) -> tuple[Any, Any, Any]:
    u, s, vh = outputs_of("svd", {"hermitian": False, "full_matrices": False}, a=a)
    return u, s, adjoint(vh)


@entered(CALL_RULES, "svdvals")
def _svdvals(options: Options, outputs: Sequence[Any], a: Any, da: Any) -> list[Any]:
    if options["hermitian"]:
        a, da = hermitian_from_lower(a), hermitian_from_lower(da)
    u, _, v = _thin_svd(a)
    return [(u.conj() * (da @ v)).real.sum(axis=0)]


@entered(CALL_RULES, "svd")
def _svd(options: Options, outputs: Sequence[Any], a: Any, da: Any) -> list[Any]:
    k, da = min(a.shape), hermitian_from_lower(da) if options["hermitian"] else da
    whole_u, s, whole_v = outputs[0], outputs[1], adjoint(outputs[2])
    u, v = whole_u[:, :k], whole_v[:, :k]
    coupling = adjoint(u) @ da @ v
    together = _over_gaps((coupling + adjoint(coupling)) / 2, s)
    apart = _over((coupling - adjoint(coupling)) / 2, s + s[:, None], _rounding(s))
    if a.dtype.kind != "c":
        apart = np.where(identity(k, k, bool), 0, apart)
    du, dv = u @ (together + apart), v @ (together - apart)
    if a.shape[0] > k:
        du = du + _over(da @ v - u @ coupling, s, _rounding(s))
    if a.shape[1] > k:
        dv = dv + _over(adjoint(da) @ u - v @ adjoint(coupling), s, _rounding(s))
    drift = _phase_drift(u, du)
    du = _with_null_vectors(du - u * drift, whole_u, adjoint(da @ v), s)
    dv = _with_null_vectors(dv - v * drift, whole_v, adjoint(u) @ da, s)
    return [du, coupling.diagonal().real, adjoint(dv)]


def _with_null_vectors(d: Any, whole: Any, pull: Any, s: Any) -> Any:
    """The tangent of a full factor from that of the thin one. Only a lone null vector is unique."""
    thin, null = whole[:, : len(s)], whole[:, len(s) :]
    if not null.shape[1]:
        return d
    further = -(thin @ _over(pull @ null, s[:, None], _rounding(s)))
    further = further - null * _phase_drift(null, further)
    return np.concatenate([d, further if null.shape[1] == 1 else further * math.nan], axis=1)


def _in_eigenbasis(v: Any, factors: Any, forward: Callable[[Any], Any], side: Any) -> Any:
    """The ``x`` of ``forward(x) = side``, whose inverse multiplies by the factors in that basis.

    The basis may have no derivative. So it is held fixed, and each step of refinement makes one
    more derivative of the solution exact.
    """
    v, factors = detached(v), detached(factors)

    def solution(right: Any) -> Any:
        return v @ (adjoint(v) @ right @ v * factors) @ adjoint(v)

    x = solution(side)
    for _ in range(order()):
        x = x + solution(side - forward(x))
    return x


def _sylvester(p: Any, side: Any, is_skew: bool = False) -> Any:
    """The ``x`` of ``p @ x + x @ p = side``, for a semidefinite ``p``."""
    w, v = outputs_of("eigh", _ALL_FROM_LOWER, a=detached(p))
    sums = w + w[:, None]
    factors = np.where(sums > _rounding(w), 1 / sums, math.nan)
    if is_skew and p.dtype.kind != "c":
        factors = np.where(identity(len(p), len(p), bool), 0, factors)
    return _in_eigenbasis(v, factors, lambda x: p @ x + x @ p, side)


@entered(CALL_RULES, "sqrtmh")
def _sqrtmh(options: Options, outputs: Sequence[Any], a: Any, da: Any) -> list[Any]:
    return [_sylvester(outputs[0], hermitian_from_lower(da))]


def _slopes(w: Any, grown: Callable[[Any], Any], at_zero: Any) -> Any:
    """The divided differences of a function with ``f(w * exp(x)) - f(w) = w * grown(x)``."""
    ratios = np.log(w[:, None] / w)
    return np.where(ratios == 0, at_zero, grown(ratios) / np.expm1(ratios))


@entered(CALL_RULES, "logmh")
def _logmh(options: Options, outputs: Sequence[Any], a: Any, da: Any) -> list[Any]:
    w, v = outputs_of("eigh", _ALL_FROM_LOWER, a=detached(a))

    def forward(x: Any) -> Any:
        return exponential_tangent({}, (), outputs[0], x)[0]

    return [_in_eigenbasis(v, _slopes(w, lambda x: x, 1) / w, forward, hermitian_from_lower(da))]


@entered(CALL_RULES, "powmh")
def _powmh(options: Options, outputs: Sequence[Any], a: Any, t: Any, da: Any, dt: Any) -> list[Any]:
    da, dt = or_zero(da, a), or_zero(dt, t)
    if order():
        (log,) = outputs_of("logmh", dict(options), a=a)
        return exponential_tangent({}, (), t * log, dt * log + t * _logmh(options, [log], a, da)[0])
    w, v = outputs_of("eigh", _ALL_FROM_LOWER, a=a)
    w = np.maximum(w, 0)
    # From the larger value of each pair, so that the other may be zero.
    slopes = _slopes(w, lambda x: np.expm1(t * x), t)
    slopes = np.where(w == 0, t, slopes) * w ** (t - 1)
    slopes = np.where(w >= w[:, None], slopes, slopes.T)
    by_exponent = np.diag(np.where(w == 0, 0, w**t * np.log(w)) * dt)
    return [v @ (adjoint(v) @ hermitian_from_lower(da) @ v * slopes + by_exponent) @ adjoint(v)]


@entered(CALL_RULES, "polar")
def _polar(options: Options, outputs: Sequence[Any], a: Any, da: Any) -> list[Any]:
    u, is_wide = outputs[0], a.shape[0] < a.shape[1]
    tall_u, tall, d = map(adjoint, (u, a, da)) if is_wide else (u, a, da)
    p, coupling = adjoint(tall_u) @ tall, adjoint(tall_u) @ d
    du = tall_u @ _sylvester(p, coupling - adjoint(coupling), is_skew=True)
    if a.shape[0] != a.shape[1]:
        du = du + adjoint(solved(p, adjoint(d - tall_u @ coupling)))
    du = adjoint(du) if is_wide else du
    if options["side"] == "right":
        return [du, adjoint(du) @ a + adjoint(u) @ da]
    return [du, da @ adjoint(u) + a @ adjoint(du)]


@entered(CALL_RULES, "pinv")
def _pinv(options: Options, outputs: Sequence[Any], *given: Any) -> list[Any]:
    (x,), a, da = outputs, given[0], given[len(given) // 2]
    if da is None:
        return [None]
    if options["hermitian"]:
        a, da = hermitian_from_lower(a), hermitian_from_lower(da)
    if len(given) > 2:
        return [_truncated_inverse(a, da, given[1])]
    # Golub and Pereyra's formula. A projection that should be zero is left out, since its rounding
    # errors could outweigh the rest.
    rank, turned = np.rint((x.T * a).real.sum()), adjoint(da)
    by_rows = x @ adjoint(x) @ (turned - turned @ a @ x)
    by_columns = (turned - x @ a @ turned) @ adjoint(x) @ x
    terms = zip(a.shape, (by_rows, by_columns), strict=True)
    return [sum(np.where(rank < length, term, 0) for length, term in terms) - x @ da @ x]


def _truncated_inverse(a: Any, da: Any, rtol: Any) -> Any:
    """The values that are dropped need not be zero, so their vectors take part."""
    u, s, v = _thin_svd(a)
    kept = s > rtol * s[0]
    f, coupling = np.where(kept, 1 / s, 0), adjoint(u) @ da @ v
    is_mixed, products = kept != kept[:, None], f * f[:, None]
    together = np.where(is_mixed, (f - f[:, None]) / (s - s[:, None]), -products)
    apart = np.where(is_mixed, (f + f[:, None]) / (s + s[:, None]), products)
    core = (together * (coupling + adjoint(coupling)) + apart * (coupling - adjoint(coupling))) / 2
    d = u @ core @ adjoint(v)
    if len(u) > len(s):
        d = d + (da @ v - u @ coupling) * (f * f) @ adjoint(v)
    if len(v) > len(s):
        d = d + u * (f * f) @ (adjoint(u) @ da - coupling @ adjoint(v))
    return adjoint(d)
