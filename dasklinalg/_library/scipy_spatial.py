"""Distances between all pairs of points, of `scipy.spatial.distance`.

A metric takes two arrays of points that broadcast, with the coordinates along their last axis.
"""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.spatial.distance as theirs

from dasklinalg._frontend.python.calls.functions import like_a_users
from dasklinalg._frontend.tracers.constants import any_length
from dasklinalg._frontend.tracers.ragged import parts
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._library.common import check_lengths, in_double_precision


def _total(terms: Any, w: Any) -> Any:
    return (terms if w is None else w * terms).sum(-1)


def _sqeuclidean(u: Any, v: Any, w: Any = None) -> Any:
    return _total(np.square(u - v), w)


def _euclidean(u: Any, v: Any, w: Any = None) -> Any:
    return np.sqrt(_sqeuclidean(u, v, w))


def _cityblock(u: Any, v: Any, w: Any = None) -> Any:
    return _total(abs(u - v), w)


def _chebyshev(u: Any, v: Any, w: Any = None) -> Any:
    """SciPy's passes over NaN."""
    gaps = abs(u - v)
    return np.where((gaps > 0) & (True if w is None else w > 0), gaps, 0).max(-1, initial=0)


def _minkowski(u: Any, v: Any, p: Any = 2, w: Any = None) -> Any:
    if not isinstance(p, int | float):
        refuse("A power p that depends on the data", "Write the distance with NumPy.")
    if own := {1: _cityblock, 2: _euclidean, math.inf: _chebyshev}.get(p):
        return own(u, v, w)
    return _total(abs(u - v) ** p, w) ** (1 / p)


def _cosine(u: Any, v: Any) -> Any:
    lengths = np.sqrt(np.square(u).sum(-1)) * np.sqrt(np.square(v).sum(-1))
    return 1 - np.clip((u * v).sum(-1) / lengths, -1, 1)


def _correlation(u: Any, v: Any) -> Any:
    return _cosine(u - u.mean(-1, keepdims=True), v - v.mean(-1, keepdims=True))


def _seuclidean(u: Any, v: Any, V: Any) -> Any:
    return np.sqrt((np.square(u - v) / V).sum(-1))


def _mahalanobis(u: Any, v: Any, VI: Any) -> Any:
    return np.sqrt(((u - v) @ VI * (u - v)).sum(-1))


def _hamming(u: Any, v: Any, w: Any = None) -> Any:
    return _total(u != v, w) / (u.shape[-1] if w is None else w.sum())


def _canberra(u: Any, v: Any, w: Any = None) -> Any:
    size = abs(u) + abs(v)
    return _total(abs(u - v) / np.where(size == 0, 1, size), w)


def _braycurtis(u: Any, v: Any, w: Any = None) -> Any:
    return _cityblock(u, v, w) / _cityblock(u, -v, w)


_METRICS: dict[str, Callable[..., Any]] = {
    metric.__name__.removeprefix("_"): metric
    for metric in (
        *(_euclidean, _sqeuclidean, _cityblock, _chebyshev, _minkowski, _cosine, _correlation),
        *(_seuclidean, _mahalanobis, _hamming, _canberra, _braycurtis),
    )
}


def _points(x: Any) -> Any:
    x = any_length(x)
    if x.ndim != 2:
        raise ValueError("the points must be the rows of a 2-dimensional array")
    return x


def _named(name: str, u: Any, v: Any, sets: list[Any], options: dict[str, Any]) -> Any:
    """Where a metric needs the spread of the coordinates, that of all the sets is the default."""
    if (metric := _METRICS.get(name := name.lower())) is None:
        refuse(f"The metric {name!r}", f"Give a function, or one of {', '.join(_METRICS)}.")
    options = {key: x for key, x in options.items() if x is not None}
    if lacking := options.keys() - list(inspect.signature(metric).parameters)[2:]:
        refuse(f"The metric {name!r} with the keyword {min(lacking)}", "Give a function.")
    if "c" in (u.dtype.kind, v.dtype.kind):
        refuse("A distance between complex points", "Stack their real and imaginary parts.")
    if name == "seuclidean" and not options:
        options["V"] = in_double_precision(np.vstack(sets)).var(0, ddof=1)
    if name == "mahalanobis" and not options:
        points = in_double_precision(np.vstack(sets))
        fail_where(points.shape[0] <= points.shape[1], ValueError, "there are too few points")
        options["VI"] = np.linalg.inv(np.atleast_2d(np.cov(points.T)))
    for key in sorted(options.keys() - {"p"}):
        x = options[key] = in_double_precision(options[key])
        check_lengths(x.shape, u.shape[-1:] * (1 + (key == "VI")), f"{key} has the wrong shape")
        if key == "w":
            fail_where((x < 0).any(), ValueError, "the weights must not be negative")
    return metric(in_double_precision(u), in_double_precision(v), **options)


@like_a_users
def _by_function(metric: Any, a: Any, b: Any, is_square: bool, options: dict[str, Any]) -> Any:
    distances = np.zeros((len(a), len(b)))
    for i in range(len(a)):
        for j in range(i + 1 if is_square else 0, len(b)):
            distances[i, j] = metric(a[i], b[j], **options)
    return distances


@implements(theirs.cdist, padding=Padding.OWN)
def _cdist(XA: Any, XB: Any, metric: Any = "euclidean", **options: Any) -> Any:
    a, b = _points(XA), _points(XB)
    check_lengths(a.shape[1:], b.shape[1:], "XA and XB must have the same number of columns")
    if callable(metric):
        return _by_function(metric, a, b, False, options)
    return _named(metric, a[:, None], b[None], [a, b], options)


@implements(theirs.pdist, padding=Padding.OWN)
def _pdist(X: Any, metric: Any = "euclidean", **options: Any) -> Any:
    x = _points(X)
    first, second = np.triu_indices(x.shape[0], 1) if type(x.shape[0]) is int else _pairs(x)
    if callable(metric):
        return _by_function(metric, x, x, True, options)[first, second]
    return _named(metric, x[first], x[second], [x], options)


@like_a_users
def _pairs(x: Any) -> Any:
    return np.triu_indices(len(x), 1)


@implements(theirs.squareform, padding=Padding.OWN)
@like_a_users
def _squareform(X: Any, *, checks: bool = True) -> Any:
    if X.ndim == 2:
        if X.shape[0] != X.shape[1]:
            raise ValueError("the matrix must be square")
        if checks and ((X != X.T).any() or np.diagonal(X).any()):
            raise ValueError("the matrix must be symmetric, with zeros on its diagonal")
        return X[np.triu_indices(len(X), 1)]
    if X.ndim != 1:
        raise ValueError("squareform takes a vector or a matrix")
    side = min(int(np.sqrt(2 * len(X))), math.isqrt(2 * _capacity(X))) + 1
    if side * (side - 1) != 2 * len(X):
        raise ValueError("the length of the vector must be that of a triangle")
    square = np.zeros((side, side), X.dtype)
    square[np.triu_indices(side, 1)] = X
    return square + square.T


def _capacity(x: Any) -> int:
    return len(parts(x)[0])
