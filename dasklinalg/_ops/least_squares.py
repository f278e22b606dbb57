"""Weighted least squares with gaps."""

from __future__ import annotations

import math
from typing import Any, Literal, TypedDict

import numpy as np
from dask.base import is_dask_collection
from numpy.linalg import LinAlgError

from dasklinalg._api.call import Policy
from dasklinalg._api.common import ArrayLike, BackendName, OnError, given, look_up, public
from dasklinalg._dtypes import epsilon
from dasklinalg._inputs.forms import as_array, nan_filled
from dasklinalg._language.constants import constant
from dasklinalg._language.elementwise import ldexp
from dasklinalg._language.failure import Verdict
from dasklinalg._language.operations import Field, Operation
from dasklinalg._language.shapes import matrix_shape
from dasklinalg._ops.designs import OMITS_NAN, Design, Rows, has_double_weights
from dasklinalg._ops.fields import RECTANGULAR, SOLUTION
from dasklinalg._ops.minimum_norm import Cutoff, MinimumNorm
from dasklinalg._ops.solvers import solver_call


class LstsqOptions(TypedDict):
    rcond: float
    cutoff: Cutoff
    omit: bool
    has_double_weights: bool


def _lstsq(
    verdict: Verdict, options: LstsqOptions, a: Any, b: Any, weights: Any = None
) -> list[Any]:
    rows = Rows(verdict, a, b, weights, options["omit"])
    if a.shape[1]:
        design = Design(verdict, a, rows)
        rcond = constant(options["rcond"], a.real.dtype)
        solver = MinimumNorm(verdict, design, rcond, options["cutoff"])
        projection = design.project(b)
        y, lost = solver.solve(projection.reached)
        x = ldexp(design.expanded(y), projection.exponent - design.exponent)
        residuals = projection.residuals + ldexp(lost, 2 * (projection.exponent + rows.exponent))
        outputs = [x, residuals, solver.rank, ldexp(solver.values, design.exponent + rows.exponent)]
    else:
        outputs = [0, rows.project(b).residuals, 0, 0]

    has_no_rows = (rows.count == 0) & (verdict.code == 0) & ~verdict.is_missing
    verdict.mark_missing(has_no_rows)
    verdict.fillings["rank"] = np.where(has_no_rows, 0, -1)
    return outputs


def _in_double(options: LstsqOptions) -> LstsqOptions:
    if options["cutoff"] == "given":
        return options
    # The mantissa of a double has 29 bits more.
    return {**options, "cutoff": "single", "rcond": options["rcond"] * 2.0**-29}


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
    options_in_double=_in_double,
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
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
    """The ``x`` of least norm that minimizes ``sum(weights * abs(b - a @ x)**2)``, for each matrix.

    Parameters
    ----------
    a : (..., m, n) array_like
    b : (..., m, r) or (m,) array_like
        Observations. As in NumPy 2, only a one-dimensional ``b`` is a vector.
    rcond : float, optional
        Singular values up to ``rcond * s_max`` count as zero, and a negative value means ``eps``.
        The default is NumPy's: ``max(m, n)`` times the ``eps`` of float64, where ``m`` counts the
        rows that are used. In single precision it also drops what rounding could have made: a
        dependence among the columns within 4 ``eps`` once they are scaled, and a column that is
        below ``eps`` times the largest and has a root mean square under 3e-4.
    weights : (..., m) array_like, optional
        They multiply the squared residuals.
    nan_policy : {"propagate", "omit"}
        With ``"omit"``, each matrix drops the rows that have a NaN in ``a``, ``b`` or ``weights``.
        If no row is left, it gives NaN and rank 0.
    vector : bool
        Read ``b`` as a stack of vectors, along its last axis.

    Returns
    -------
    x : (..., n, r) dask array
        Or ``(..., n)`` for vectors.
    residuals : (..., r) dask array
        Weighted sums of squared residuals; ``(..., 1)`` for vectors.
    rank : (...) dask array of int64
    s : (..., min(m, n)) dask array
        The singular values of the weighted rows of ``a`` that were kept.

    Notes
    -----
    Unlike NumPy's, this takes stacks, which broadcast, and gives residuals whatever the rank. A
    matrix fails if one of its weights is negative or its SVD does not converge.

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
    cutoff: Cutoff = "default" if rcond is None else "given"
    if rcond is None:
        rcond = epsilon(a, b) * max(matrix_shape("lstsq", a))
    elif math.isnan(rcond := _one_number(rcond)):
        raise ValueError("lstsq: rcond must be one number for all matrices, and not NaN or masked")
    elif rcond < 0:
        rcond = epsilon(a, b)
    weights = None if weights is None else as_array(weights)
    options: LstsqOptions = {
        "has_double_weights": has_double_weights(a, b, weights),
        "rcond": float(rcond),
        "cutoff": cutoff,
        "omit": look_up("lstsq", "nan_policy", nan_policy, OMITS_NAN),
    }
    policy = Policy(on_error, return_info, backend)
    return solver_call(LSTSQ, {"a": a, **given(weights=weights)}, b, vector, options, policy)


def _one_number(value: ArrayLike) -> float:
    """NaN for anything else."""
    array = as_array(value)
    return math.nan if is_dask_collection(array) or array.ndim else float(nan_filled(array))
