"""The padding rules of our fits and solvers, for matrices whose rows or columns the data select."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dasklinalg._api.call import Policy
from dasklinalg._api.common import result_of_call
from dasklinalg._api.results import ResultWithInfo
from dasklinalg._frontend.derivatives.functions import result_of
from dasklinalg._frontend.python.merging.uncertain import Unusable
from dasklinalg._frontend.tracers.constants import any_length
from dasklinalg._frontend.tracers.limits import give_up_where
from dasklinalg._frontend.tracers.ragged import (
    data_of,
    extents_of,
    filled,
    matched,
    moved,
    packed,
    parts,
    ragged,
    validity,
)
from dasklinalg._frontend.tracers.refusals import Refusal
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._library.common import floating
from dasklinalg._linalg.operations.banded import diagonals_of
from dasklinalg._linalg.operations.bands import rows_of
from dasklinalg._linalg.operations.structures import whole_matrix
from dasklinalg._linalg.operations.toeplitz import column_and_row, toeplitz_call


def _matrix(a: Any) -> Any:
    if (a := any_length(a)).ndim != 2:
        refuse("A stack of matrices whose lengths depend on the data", "Write a loop over it.")
    return a


def _with_extents(result: Any, *extents: Any) -> Any:
    """For each output that has so many axes. Codes, flags and determinants have none."""
    if isinstance(result, tuple):
        outputs = [_with_extents(x, *extents) for x in result]
        return getattr(result, "_make", tuple)(outputs)
    return ragged(result, extents) if np.ndim(result) == len(extents) else result


def _beside_info(result: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(result, ResultWithInfo):
        return result._replace(result=change(result.result))
    return change(result)


def _replaced(result: Any, **changes: Callable[[Any], Any]) -> Any:
    """With each of these fields changed by its function."""
    return _beside_info(
        result, lambda x: x._replace(**{name: f(getattr(x, name)) for name, f in changes.items()})
    )


def _weighted_rows(a: Any, b: Any, weights: Any = None) -> tuple[Any, Any, Any]:
    """With the same rows, and weights of zero for those that do not count, which drops them."""
    if weights is not None:
        a, b, weights = matched([_matrix(a), any_length(b), any_length(weights)], [0, 0, 0])
        return a, b, filled(weights, 0)
    a, b = matched([_matrix(a), any_length(b)], [0, 0])
    rows = extents_of(a)[0]
    return a, b, rows.valid.astype(floating(a).real.dtype) if rows else None


def _refuse_selected_columns(*arrays: Any, way_round: str = "Use lstsq, which takes them.") -> None:
    if any(extent for x in arrays for extent in extents_of(x)[1:]):
        refuse("Columns that the data select", way_round)


def zero_weights(lstsq: Any, a: Any, b: Any, rcond: Any, *, weights: Any, **options: Any) -> Any:
    a, b, weights = _weighted_rows(a, b, weights)
    columns, sides = extents_of(a)[1], extents_of(b)[1:]
    return _replaced(
        lstsq(filled(a, 0), filled(b, 0), rcond, weights=weights, **options),
        x=lambda x: ragged(x, (columns, *sides)),
        residuals=lambda x: ragged(x, sides or [None]),
        s=lambda s: s[: np.minimum(*a.shape)],
    )


def zero_weights_of_rows(regress: Any, a: Any, b: Any, *, weights: Any, **options: Any) -> Any:
    a, b, weights = _weighted_rows(a, b, weights)
    _refuse_selected_columns(a, b)
    return regress(filled(a, 0), filled(b, 0), weights=weights, **options)


def zero_equations(nnls: Any, a: Any, b: Any, **options: Any) -> Any:
    a, b, _ = _weighted_rows(a, b)
    return _with_extents(nnls(filled(a, 0), filled(b, 0), **options), extents_of(a)[1])


def _with_gaps(series: Any, nan_policy: Any) -> Any:
    """With NaN in the places that do not count, which a fit drops."""
    if nan_policy != "omit":
        refuse(
            "Another nan_policy than 'omit', for rows that the data select,",
            "Test the rows for NaN before the fit.",
        )
    if series.ndim != 1:
        refuse("A stack of series whose lengths depend on the data", "Write a loop over it.")
    return filled(floating(series), math.nan)


def missing_rows(robust_regress: Any, a: Any, b: Any, **options: Any) -> Any:
    a, b, _ = _weighted_rows(a, b)
    _refuse_selected_columns(a)
    fit = robust_regress(filled(a, 0), _with_gaps(b, options["nan_policy"]), **options)
    return _replaced(fit, weights=lambda x: ragged(x, extents_of(b)))


def missing_points(
    curve_fit: Any,
    f: Any,
    xdata: Any,
    ydata: Any,
    p0: Any,
    sigma: Any,
    *others: Any,
    **options: Any,
) -> Any:
    given = [any_length(x) for x in (xdata, ydata, sigma) if x is not None and np.ndim(x)]
    x, y, *deviations = matched(given, [x.ndim - 1 for x in given])
    sigma = filled(deviations[0], 1) if deviations else sigma

    def model(points: Any, *parameters: Any) -> Any:
        values = result_of(f, ragged(points, extents_of(x)), *parameters)
        return filled(matched([y, values], [0, 0])[1], 0) if values.ndim else values

    model.__signature__ = inspect.signature(f)  # type: ignore[attr-defined]
    series = _with_gaps(y, options["nan_policy"])
    return curve_fit(model, data_of(x), series, p0, sigma, *others, **options)


def _square(a: Any) -> Any:
    """With the same places for its rows and its columns, so that its diagonal is the data's."""
    rows, columns = extents_of(a := _matrix(a))
    if rows and columns:
        return moved(a, 1, rows)
    return moved(a, 0, a.shape[1]) if rows else moved(a, 1, a.shape[0])


def _padded_square(a: Any) -> tuple[Any, Any]:
    """A square matrix with the identity in the places that do not count, and its extent."""
    if (extent := extents_of(a := _square(a))[0]) is None:
        return a, None
    return np.where(validity(a.extents), a.data, np.eye(extent.capacity, dtype=a.dtype)), extent


def identity(function: Any, a: Any, *others: Any, **options: Any) -> Any:
    data, extent = _padded_square(a)
    return _with_extents(function(data, *others, **options), extent, extent)


def identity_and_zeros(solve: Any, a: Any, b: Any, *others: Any, **options: Any) -> Any:
    """The identity pads the matrix, and zeros pad the right-hand sides."""
    data, extent = _padded_square(a)
    b = moved(_matrix(b) if np.ndim(b) > 2 else b, 0, extent or len(data))
    return _with_extents(solve(data, filled(b, 0), *others, **options), *extents_of(any_length(b)))


def identity_beside_band(solve: Any, a: Any, *others: Any, assume_a: Any, **options: Any) -> Any:
    """Padding may come between neighbouring rows, which would take entries out of a band."""
    if assume_a == "tridiagonal":
        a, assume_a = whole_matrix(_matrix(a), assume_a, False), None
    return identity_and_zeros(solve, a, *others, assume_a=assume_a, **options)


def identity_in_factor(cho_solve: Any, c_and_lower: Any, b: Any, **options: Any) -> Any:
    factor, lower = c_and_lower
    return identity_and_zeros(lambda c, b: cho_solve((c, lower), b, **options), factor, b)


def padded_band(ab: Any, above: int | None) -> tuple[Any, Any]:
    """A band with the identity after the columns that count, and their extent.

    ``above`` counts the diagonals above the main one. None stands for all but that.
    """
    if extents_of(ab := _matrix(ab))[0]:
        refuse("A count of diagonals that depends on the data", "Fill the others with zeros.")
    data, (_, extent) = parts(packed(ab, 1))
    if extent is None:
        return data, None
    above = len(data) - 1 if above is None else above
    counts = extent.valid & (rows_of(data, above) < extent.count)
    return np.where(counts, data, np.eye(len(data), 1, -above, data.dtype)), extent


def identity_in_band(solve_banded: Any, l_and_u: Any, ab: Any, b: Any, **options: Any) -> Any:
    data, extent = padded_band(ab, diagonals_of(l_and_u, data_of(any_length(ab)))["above"])
    solve = functools.partial(solve_banded, l_and_u, data, **options)
    return on_sides(solve, b, extent or data.shape[1], options["vector"])


def identity_in_half_band(solveh_banded: Any, ab: Any, b: Any, **options: Any) -> Any:
    data, extent = padded_band(ab, 0 if options["lower"] else None)
    solve = functools.partial(solveh_banded, data, **options)
    return on_sides(solve, b, extent or data.shape[1], options["vector"])


def leading_block(
    solve_toeplitz: Any, c_or_cr: Any, b: Any, *, vector: bool, **keywords: Any
) -> Any:
    """No padding keeps a Toeplitz matrix's solution, so the recursion is told where to stop."""
    c, r = column_and_row(c_or_cr)
    if (c := any_length(c)).ndim != 1 or (r is not None and np.ndim(r) != 1):
        refuse("A stack of matrices whose lengths depend on the data", "Write a loop over it.")
    (extent,) = extents_of(c := packed(c, 0))
    rows, order = (extent, extent.count) if extent else (len(c), None)
    r = None if r is None else filled(moved(r, 0, rows), 0)

    def solve(sides: Any) -> Any:
        call = toeplitz_call(filled(c, 0), r, sides, vector, Policy(**keywords), order)
        return result_of_call("solve_toeplitz", call)

    return on_sides(solve, b, rows, vector)


def on_sides(solve: Callable[[Any], Any], b: Any, rows: Any, vector: bool) -> Any:
    """With the rows of the right-hand sides in the places of the matrix's, and zeros between."""
    b = moved(b, np.ndim(b) - (1 if vector or np.ndim(b) == 1 else 2), rows)
    return _beside_info(solve(filled(b, 0)), lambda x: ragged(x, extents_of(any_length(b))))


def zeros_transposed(pinv: Any, a: Any, rcond: Any, hermitian: bool, **options: Any) -> Any:
    a = _square(a) if hermitian else _matrix(a)
    return _with_extents(pinv(filled(a, 0), rcond, hermitian, **options), *extents_of(a)[::-1])


def zeros_uncounted(
    rank: Any, a: Any, tol: Any, hermitian: bool, *, rtol: Any, **options: Any
) -> Any:
    """The default tolerance goes by the true lengths."""
    if tol is None and rtol is None:
        rtol = np.maximum(*_matrix(a).shape) * np.finfo(floating(a).dtype).eps
    return rank(filled(_square(a) if hermitian else a, 0), tol, hermitian, rtol=rtol, **options)


def zeros_cut_off(svdvals: Any, a: Any, **options: Any) -> Any:
    """The singular values that the padding adds are the last."""
    count = np.minimum(*_matrix(a).shape)
    return _beside_info(svdvals(filled(a, 0), **options), lambda s: s[:count])


def _lacking_full_u() -> Refusal:
    return Refusal("The full U of rows that the data select", "Pass full_matrices=False.")


def zero_rows(
    svd: Any, a: Any, full_matrices: bool, compute_uv: bool, hermitian: bool, **options: Any
) -> Any:
    """For a tall matrix, as of points that a plane is fitted to."""
    a = _square(a) if hermitian else a
    if not compute_uv:
        return zeros_cut_off(lambda x, **own: svd(x, False, False, hermitian, **own), a, **options)
    _refuse_selected_columns(_matrix(a), way_round="Transpose the matrix.")
    give_up_where(a.shape[0] < a.shape[1], "svd needs as many selected rows as columns")
    return _replaced(
        svd(filled(a, 0), False, True, hermitian, **options),
        U=lambda u: Unusable(_lacking_full_u) if full_matrices else ragged(u, extents_of(a)),
    )
