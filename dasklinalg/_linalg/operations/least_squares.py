"""Weighted least squares with gaps."""

from __future__ import annotations

import math
from typing import Any, Literal, TypedDict, Unpack

import numpy as np
from dask.base import is_dask_collection
from numpy.linalg import LinAlgError

from dasklinalg._api.call import Policy
from dasklinalg._api.common import ArrayLike, Keywords, given, look_up, public
from dasklinalg._common.dtypes import DOUBLE_EPS, epsilon
from dasklinalg._frontend.tracers.constants import constant
from dasklinalg._frontend.tracers.elementwise import ldexp
from dasklinalg._frontend.tracers.failure import Verdict, filling
from dasklinalg._inputs.forms import as_array, nan_filled
from dasklinalg._ir.operations import Field, Operation, always
from dasklinalg._linalg.operations.dependence import ScaledMatrix, rounding_of
from dasklinalg._linalg.operations.designs import (
    OMITS_NAN,
    Design,
    Projection,
    Rows,
    has_double_weights,
    rows_or_columns,
)
from dasklinalg._linalg.operations.digits import lacks_digits
from dasklinalg._linalg.operations.fields import RECTANGULAR, SOLUTION
from dasklinalg._linalg.operations.intercepts import Intercept, is_narrow
from dasklinalg._linalg.operations.minimum_norm import FullRank, MinimumNorm
from dasklinalg._linalg.operations.solvers import solver_call


class LstsqOptions(TypedDict):
    #: None for the default.
    rcond: float | None
    #: Within which a dependence among the scaled columns counts as exact, or 0.
    rounding: float
    omit: bool
    has_double_weights: bool


def _lstsq(
    verdict: Verdict, options: LstsqOptions, a: Any, b: Any, weights: Any = None
) -> list[Any]:
    rows = Rows(verdict, a, b, weights, options["omit"])
    if a.shape[1]:
        x, residuals, rank, s = _fit(verdict, options, rows, a, b)
    else:
        x, residuals, rank, s = 0, rows.project(b).residuals, 0, 0
    verdict.mark_lost_columns(is_lost := np.isnan(residuals))
    if a.shape[1] and b.shape[1] > 1:
        x = np.where(is_lost, filling(b.dtype), x)

    has_no_rows = (rows.count == 0) & (verdict.code == 0) & ~verdict.is_missing
    verdict.mark_missing(has_no_rows)
    verdict.fillings["rank"] = np.where(has_no_rows, 0, -1)
    return [x, residuals, rank, s]


def _fit(verdict: Verdict, options: LstsqOptions, rows: Rows, a: Any, b: Any) -> list[Any]:
    (m, n), real, count = a.shape, a.real.dtype, rows.count
    if options["rcond"] is None:
        rcond = np.maximum(count, constant(n, real)) * DOUBLE_EPS
    else:
        rcond = constant(options["rcond"], real)
    exact, most = a, count
    if verdict.stage == "second" and options["rounding"]:
        exact, rank = ScaledMatrix(verdict, rows.without_gaps(a)).without(options["rounding"])
        most = np.minimum(count, rank)
    can_centre = m > n and a.dtype.kind == "f"
    # In double precision so few series need it that looking for a constant would not pay at first.
    centres = can_centre and (real == np.float32 or verdict.stage == "second")
    intercept = Intercept.among_columns(a) if centres else None
    design = Design(verdict, exact, rows)
    is_rounded = real == np.float32 or options["rounding"]
    solver = (
        FullRank(verdict, design, rcond)
        if verdict.stage == "first" and is_rounded
        else MinimumNorm(verdict, design, rcond, most)
    )

    def solve(sides: Any, centres: Any = None) -> tuple[Any, Any, Projection, Any]:
        projection = design.project(sides, centres)
        y, lost = solver.solve(projection.reached)
        x = ldexp(design.expanded(y), projection.exponent - design.exponent)
        return x, y, projection, lost

    if intercept:
        # Among dependent columns, the shortest solution shares a level out in its own way.
        intercept = intercept._replace(
            exists=intercept.exists & np.logical_not(solver.is_truncated)
        )
        if verdict.stage == "second":
            intercept = intercept.or_implied(exact, rows, lambda sides: solve(sides)[0])
        x, y, projection, lost = solve(b, np.broadcast_to(intercept.exists, b.shape[1:]))
        x = x + intercept.coefficients(projection.offsets)
    else:
        x, y, projection, lost = solve(b)
        if can_centre:
            verdict.doubt(is_narrow(projection).any() & (verdict.code == 0))
    if isinstance(solver, FullRank) and real == np.float32 and m > n:
        norms, whole_y = design.column_norms, ldexp(x, design.exponent - projection.exponent)
        left, freedom = projection.residual_norms, count - solver.rank
        verdict.doubt(lacks_digits(norms, solver.sensitivities, y, whole_y, left, freedom))
    residuals = projection.residuals + ldexp(lost, 2 * (projection.exponent + rows.exponent))
    values = ldexp(solver.values, design.exponent + rows.exponent) if "s" in verdict.wanted else 0
    return [x, residuals, solver.rank, values]


LSTSQ = Operation[LstsqOptions](
    "lstsq",
    (RECTANGULAR, Field("b", "mr"), Field("weights", "m", "weight")),
    (
        SOLUTION,
        Field("residuals", "r", "real"),
        Field("rank", "", "count"),
        Field("s", "k", "real"),
    ),
    "weight {info} (counted from 1) is negative, or the SVD did not converge",
    _lstsq,
    places=rows_or_columns,
    has_two_passes=always,
    shape_errors=(LinAlgError, LinAlgError),
    # Rows without columns still leave residuals, and can be omitted.
    trivial_if_empty="m",
)


@public
def lstsq(
    a: ArrayLike,
    b: ArrayLike,
    rcond: float | None = None,
    *,
    weights: ArrayLike = None,
    nan_policy: Literal["propagate", "omit"] = "propagate",
    vector: bool = False,
    **keywords: Unpack[Keywords],
) -> Any:
    """The ``x`` of least norm that minimizes ``sum(weights * abs(b - a @ x)**2)``, for each matrix.

    Parameters
    ----------
    a : (..., m, n) array_like
    b : (..., m, r) or (m,) array_like
        Observations. As in NumPy 2, only a one-dimensional ``b`` is a vector.
    rcond : float, optional
        Singular values up to ``rcond`` times the largest count as zero. A negative value means
        ``eps``. The default is NumPy's: ``max(m, n)`` times the ``eps`` of float64, where ``m``
        counts the rows that are used. If ``a`` is in single precision, the default also treats
        columns as dependent if they are dependent within 4 ``eps`` after they have been scaled.
    weights : (..., m) array_like, optional
        The weights multiply the squared residuals. A row whose weight is zero is dropped, even if
        it holds NaN.
    nan_policy : {"propagate", "omit"}
        With ``"omit"``, each problem drops the rows that have a NaN in ``a``, ``b`` or ``weights``.
        If no row is left, the solution is NaN and the rank is 0.
    vector : bool
        Read ``b`` as a stack of vectors, along its last axis.

    Returns
    -------
    x : (..., n, r) dask array
        If ``b`` holds vectors, the shape is ``(..., n)``.
    residuals : (..., r) dask array
        The weighted sums of squared residuals. If ``b`` holds vectors, the shape is ``(..., 1)``.
    rank : (...) dask array of int64
    s : (..., min(m, n)) dask array
        The singular values of the weighted rows of ``a`` that were kept.

    Notes
    -----
    Unlike NumPy's ``lstsq``, this function takes stacks, whose batch axes broadcast, and returns
    the residuals whatever the rank is. A NaN in ``b`` that is not omitted makes only its own column
    of ``x`` NaN.

    A matrix fails if one of its weights is negative, or if its SVD does not converge.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> import numpy as np
    >>> design = [[1, 0], [1, 1], [1, 2], [1, 3]]
    >>> series = [[1, 3, 5, 7], [2, np.nan, 4, 5]]
    >>> dl.lstsq(design, series, vector=True, nan_policy="omit").x.compute().round(3)
    array([[1., 2.],
           [2., 1.]])
    """
    a, b = as_array(a), as_array(b)
    if rcond is not None:
        if math.isnan(rcond := _one_number(rcond)):
            raise ValueError(
                "lstsq: rcond must be one number for all matrices, and not NaN or masked"
            )
        rcond = epsilon(a, b) if rcond < 0 else rcond
    weights = None if weights is None else as_array(weights)
    options: LstsqOptions = {
        "has_double_weights": has_double_weights(a, b, weights),
        "rcond": rcond,
        "rounding": rounding_of(a) if rcond is None else 0.0,
        "omit": look_up("lstsq", "nan_policy", nan_policy, OMITS_NAN),
    }
    policy = Policy(**keywords)
    return solver_call(LSTSQ, {"a": a, **given(weights=weights)}, b, vector, options, policy)


def _one_number(value: ArrayLike) -> float:
    """NaN for anything else."""
    array = as_array(value)
    return math.nan if is_dask_collection(array) or array.ndim else float(nan_filled(array))
