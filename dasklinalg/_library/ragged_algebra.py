"""Fits and solvers, for matrices whose rows or columns the data select."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dasklinalg import _linalg as dl
from dasklinalg._api.common import EAGER_FUNCTIONS
from dasklinalg._frontend.derivatives.functions import result_of
from dasklinalg._frontend.python.merging.uncertain import Unusable
from dasklinalg._frontend.tracers.constants import any_length
from dasklinalg._frontend.tracers.dispatch import TAKE_SEQUENCES
from dasklinalg._frontend.tracers.limits import give_up_where
from dasklinalg._frontend.tracers.ragged import (
    FOR_RAGGED,
    Ragged,
    filled,
    matched,
    moved,
    parts,
    ragged,
    validity,
)
from dasklinalg._frontend.tracers.refusals import Refusal
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._frontend.tracers.values import VOCABULARY
from dasklinalg._library.common import floating

# So that a call with a ragged operand comes here, or is refused by its name.
for _name, _eager in EAGER_FUNCTIONS.items():
    _lazy = getattr(dl, _name)
    VOCABULARY.update({_eager: _lazy, _lazy: _lazy})
    if _name in ("cho_solve", "lu_solve", "curve_fit"):
        TAKE_SEQUENCES.update((_eager, _lazy))


def _for_operation(*names: str) -> Callable[[Callable[..., Any]], None]:
    """The implementation takes our function of that name first."""

    def register(implementation: Callable[..., Any]) -> None:
        for name in names:
            own = getattr(dl, name)
            for function in own, EAGER_FUNCTIONS[name], getattr(np.linalg, name, own):
                FOR_RAGGED[function] = functools.partial(implementation, own)

    return register


def _matrix(a: Any) -> Any:
    if (a := any_length(a)).ndim != 2:
        refuse("A stack of matrices whose lengths depend on the data", "Write a loop over it.")
    return a


def _outputs(result: Any, keywords: dict[str, Any], finish: Callable[[Any], Any]) -> Any:
    if keywords.get("return_info"):
        return result._replace(result=finish(result.result))
    return finish(result)


def _weighted_rows(a: Any, b: Any, weights: Any) -> tuple[Any, Any, Any]:
    """With the same rows, and weights of zero for those that do not count, which drops them."""
    if weights is not None:
        a, b, weights = matched([_matrix(a), any_length(b), any_length(weights)], [0, 0, 0])
        return a, b, filled(weights, 0)
    a, b = matched([_matrix(a), any_length(b)], [0, 0])
    rows = parts(a)[1][0]
    return a, b, rows.valid.astype(floating(a).real.dtype) if rows else None


@_for_operation("lstsq")
def _lstsq(
    function: Any, a: Any, b: Any, *others: Any, weights: Any = None, **keywords: Any
) -> Any:
    a, b, weights = _weighted_rows(a, b, weights)
    columns, sides = parts(a)[1][1], parts(b)[1][1:]

    def finish(fit: Any) -> Any:
        solution, residuals, rank, values = fit
        residuals = ragged(residuals, sides or [None])
        values = values[: np.minimum(*a.shape)]
        return fit._make([ragged(solution, (columns, *sides)), residuals, rank, values])

    result = function(filled(a, 0), filled(b, 0), *others, weights=weights, **keywords)
    return _outputs(result, keywords, finish)


@_for_operation("regress")
def _regress(function: Any, a: Any, b: Any, *, weights: Any = None, **keywords: Any) -> Any:
    a, b, weights = _weighted_rows(a, b, weights)
    if any(parts(a)[1][1:] + parts(b)[1][1:]):
        refuse("Columns that the data select", "Use lstsq, which takes them.")
    return function(filled(a, 0), filled(b, 0), weights=weights, **keywords)


@_for_operation("nnls")
def _nnls(function: Any, a: Any, b: Any, **keywords: Any) -> Any:
    a, b, _ = _weighted_rows(a, b, None)

    def finish(fit: Any) -> Any:
        return fit._replace(x=ragged(fit.x, parts(a)[1][1:]))

    return _outputs(function(filled(a, 0), filled(b, 0), **keywords), keywords, finish)


def _with_gaps(series: Any, keywords: dict[str, Any]) -> Any:
    """With NaN in the places that do not count, which a fit drops."""
    if keywords.get("nan_policy", "omit") != "omit":
        refuse(
            "Another nan_policy than 'omit', for rows that the data select,",
            "Test the rows for NaN before the fit.",
        )
    if series.ndim != 1:
        refuse("A stack of series whose lengths depend on the data", "Write a loop over it.")
    return filled(floating(series), math.nan)


@_for_operation("robust_regress")
def _robust_regress(function: Any, a: Any, b: Any, **keywords: Any) -> Any:
    a, b, _ = _weighted_rows(a, b, None)
    if parts(a)[1][1]:
        refuse("Columns that the data select", "Use lstsq, which takes them.")

    def finish(fit: Any) -> Any:
        return fit._replace(weights=ragged(fit.weights, parts(b)[1]))

    return _outputs(function(filled(a, 0), _with_gaps(b, keywords), **keywords), keywords, finish)


@_for_operation("curve_fit")
def _curve_fit(
    function: Any,
    f: Any,
    xdata: Any,
    ydata: Any,
    p0: Any = None,
    sigma: Any = None,
    *others: Any,
    **keywords: Any,
) -> Any:
    given = [any_length(x) for x in (xdata, ydata, sigma) if x is not None and np.ndim(x)]
    x, y, *deviations = matched(given, [x.ndim - 1 for x in given])
    sigma = filled(deviations[0], 1) if deviations else sigma
    extents = parts(x)[1]

    def model(points: Any, *parameters: Any) -> Any:
        values = result_of(f, ragged(points, extents), *parameters)
        return filled(matched([y, values], [0, 0])[1], 0) if values.ndim else values

    model.__signature__ = inspect.signature(f)  # type: ignore[attr-defined]
    return function(model, parts(x)[0], _with_gaps(y, keywords), p0, sigma, *others, **keywords)


def _padded(a: Any) -> tuple[Any, Any]:
    """A square matrix with the identity in the places that do not count, and its extent."""
    a = _matrix(a)
    rows, columns = parts(a)[1]
    if rows and columns:
        a = moved(a, 1, rows)
    elif rows or columns:
        axis = 0 if rows else 1
        return moved(a, axis, a.shape[1 - axis]), None
    else:
        return a, None
    identity = np.eye(rows.capacity, dtype=a.dtype)
    return np.where(validity([rows, rows]), a.data, identity), rows


def _solved(solve: Callable[[Any, Any], Any], a: Any, b: Any, keywords: dict[str, Any]) -> Any:
    data, extent = _padded(a)
    if (b := any_length(b)).ndim > 2:
        refuse("A stack of matrices whose lengths depend on the data", "Write a loop over it.")
    b = moved(b, 0, extent or len(data))
    return _outputs(solve(data, filled(b, 0)), keywords, lambda x: ragged(x, parts(b)[1]))


@_for_operation("solve", "solve_triangular")
def _solve(function: Any, a: Any, b: Any, *others: Any, **keywords: Any) -> Any:
    return _solved(lambda a, b: function(a, b, *others, **keywords), a, b, keywords)


@_for_operation("cho_solve")
def _cho_solve(function: Any, c_and_lower: Any, b: Any, **keywords: Any) -> Any:
    factor, lower = c_and_lower
    return _solved(lambda c, b: function((c, lower), b, **keywords), factor, b, keywords)


@_for_operation("cho_factor")
def _cho_factor(function: Any, a: Any, *others: Any, **keywords: Any) -> Any:
    data, extent = _padded(a)

    def finish(factor_and_lower: Any) -> Any:
        return ragged(factor_and_lower[0], [extent, extent]), factor_and_lower[1]

    return _outputs(function(data, *others, **keywords), keywords, finish)


@_for_operation("inv", "cholesky")
def _of_square(function: Any, a: Any, **keywords: Any) -> Any:
    data, extent = _padded(a)
    return _outputs(function(data, **keywords), keywords, lambda x: ragged(x, [extent, extent]))


@_for_operation("det", "slogdet")
def _determinant(function: Any, a: Any, **keywords: Any) -> Any:
    return function(_padded(a)[0], **keywords)


@_for_operation("pinv")
def _pinv(function: Any, a: Any, *others: Any, **keywords: Any) -> Any:
    result = function(filled(_matrix(a), 0), *others, **keywords)
    return _outputs(result, keywords, lambda x: ragged(x, a.extents[::-1]))


@_for_operation("matrix_rank")
def _rank(function: Any, a: Any, tol: Any = None, **keywords: Any) -> Any:
    if tol is None and keywords.get("rtol") is None:
        keywords["rtol"] = np.maximum(*_matrix(a).shape) * np.finfo(floating(a).dtype).eps
    return function(filled(a, 0), tol, **keywords)


@_for_operation("svdvals")
def _svdvals(function: Any, a: Any, **keywords: Any) -> Any:
    result = function(filled(_matrix(a), 0), **keywords)
    return _outputs(result, keywords, lambda s: s[: np.minimum(*a.shape)])


def _lacking_full_u() -> Refusal:
    return Refusal("The full U of rows that the data select", "Pass full_matrices=False.")


@_for_operation("svd")
def _svd(
    function: Any, a: Any, full_matrices: bool = True, compute_uv: bool = True, **keywords: Any
) -> Any:
    """For a tall matrix, as of points that a plane is fitted to."""
    if not compute_uv:
        return FOR_RAGGED[dl.svdvals](a, **keywords)
    rows, columns = _matrix(a).extents
    if columns:
        refuse("Columns that the data select", "Transpose the matrix.")
    give_up_where(a.shape[0] < a.shape[1], "svd needs as many selected rows as columns")

    def finish(factors: Any) -> Any:
        left = Unusable(_lacking_full_u) if full_matrices else Ragged(factors.U, [rows, None])
        return factors._replace(U=left)

    return _outputs(function(filled(a, 0), full_matrices=False, **keywords), keywords, finish)
