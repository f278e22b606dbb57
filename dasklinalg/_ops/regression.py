"""Linear regression with its statistics, by the QR of the design."""

from __future__ import annotations

import math
import operator
from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np

from dasklinalg._api.call import Call, Policy
from dasklinalg._api.common import ArrayLike, BackendName, OnError, given, look_up, public
from dasklinalg._api.results import Result
from dasklinalg._errors import NEEDS_DOUBLE
from dasklinalg._inputs.forms import as_array
from dasklinalg._language.arranging import identity
from dasklinalg._language.constants import constant, positions
from dasklinalg._language.elementwise import exponent_of, ldexp
from dasklinalg._language.failure import Verdict
from dasklinalg._language.operations import VALUE_ERRORS, Field, Operation
from dasklinalg._language.reductions import first_place, largest_part
from dasklinalg._language.shapes import matrix_shape
from dasklinalg._ops.designs import OMITS_NAN, Design, Rows, has_double_weights, substituted
from dasklinalg._ops.fields import RECTANGULAR
from dasklinalg._ops.minimum_norm import ROUNDING, SAFE_CONDITION
from dasklinalg._ops.student import two_sided_p_values

_PER_TERM = ("params", "bse", "tvalues", "pvalues")


class RegressResult(
    Result,
    NamedTuple(  # type: ignore[misc]
        "RegressResult", [(name, Any) for name in (*_PER_TERM, "rsquared", "nobs")]
    ),
):
    """The coefficients and their statistics, under the names that statsmodels gives them."""


class RegressOptions(TypedDict):
    omit: bool
    min_count: int
    has_double_weights: bool
    #: Whether the data was rounded to single precision, though it is now in double.
    was_single: bool


class _Factored:
    """The design with columns near 1, so that their units cannot matter, and its inverse R."""

    def __init__(self, verdict: Verdict, a: Any, rows: Rows, was_single: bool) -> None:
        n, limits, a = a.shape[1], np.finfo(a.dtype), rows.without_gaps(a)
        bound = int(limits.maxexp) - 2
        self.exponents = np.clip(exponent_of(largest_part(a, axis=0)), -bound, bound)
        self.design = Design(
            verdict, a * ldexp(np.ones_like(self.exponents), -self.exponents), rows
        )
        upper, self._norms = self.design.upper, self.design.column_norms
        #: What rounding can leave of a vector that the columns span, relative to their parts in it.
        self._rounding = (8 + 2 * np.sqrt(rows.count)) * float(limits.eps)
        if was_single:
            self._rounding = np.maximum(self._rounding, ROUNDING)

        is_void = ~(abs(upper.diagonal()) > self._norms * float(limits.eps))
        is_void = is_void | (positions(n, a.dtype) >= rows.count)
        unit = identity(n, n, a.dtype)
        self.upper = np.where(is_void & (unit == 1), 1, upper)
        self.inverse = substituted(self.upper, unit)
        # Column j of the inverse combines the first j columns of the design into a unit vector.
        growth = self._parts(self.inverse)
        if a.dtype == np.float32:
            is_safe = ~is_void & (growth < SAFE_CONDITION)
            verdict.report(np.where(is_safe.all(), 0, NEEDS_DOUBLE))
        else:
            verdict.report(first_place(is_void | ~(growth * self._rounding < 1)))

    def _parts(self, x: Any) -> Any:
        """For each column of ``x``, the sum of the lengths of what ``a @ x`` adds up."""
        return (self._norms[:, None] * abs(x)).sum(axis=0)

    def spans(self, x: Any, residual: Any) -> Any:
        """Whether a vector with the fit ``x`` and this residual norm is one of the design's."""
        return residual <= self._parts(x[:, None])[0] * self._rounding


def _regress(
    verdict: Verdict, options: RegressOptions, a: Any, b: Any, weights: Any = None
) -> list[Any]:
    (m, n), count = a.shape, constant(len(a), a.dtype)
    outputs: list[Any] = [0] * 5
    if m:
        rows = Rows(verdict, a, b[:, None], weights, options["omit"])
        count = count if rows.gaps is None else (~rows.gaps).sum(dtype=a.dtype)
        factored = _Factored(verdict, a[:, :m], rows, options["was_single"])
        if m >= n:
            outputs = _statistics(factored, rows, b, count - n)
        else:
            verdict.screen(rows.without_gaps(np.concatenate([a, b[:, None]], axis=1)))
            verdict.report(m + 1)
    is_scarce = (count < constant(options["min_count"], a.dtype)) & ~verdict.is_missing
    verdict.mark_missing(is_scarce)
    verdict.fillings["nobs"] = np.where(is_scarce, count, -1)
    return [*outputs, count]


def _statistics(factored: _Factored, rows: Rows, b: Any, freedom: Any) -> list[Any]:
    # The fit of a column of ones shows whether the model has a constant, be it only implied.
    projection = factored.design.project(np.stack([b, np.ones_like(b)], axis=1))
    solutions = substituted(factored.upper, projection.reached)
    (x, x_of_ones), (z, z_of_ones) = solutions.T, projection.reached.T
    residual, residual_of_ones = projection.residual_norms
    has_constant = factored.spans(x_of_ones, residual_of_ones)

    mean = np.where(has_constant, (z * z_of_ones).sum() / (z_of_ones * z_of_ones).sum(), 0)
    explained = np.square(z - mean * z_of_ones).sum()
    errors = np.sqrt(np.square(factored.inverse).sum(axis=1)) * (residual / np.sqrt(freedom))
    # Of a flat series, all but the constant is rounding error, and so would these ratios be.
    highest, lowest = (
        (x if rows.gaps is None else np.where(rows.gaps, -math.inf, x)).max() for x in (b, -b)
    )
    is_flat = has_constant & (highest == -lowest)
    errors = np.where(freedom > 0, np.where(is_flat, 0, errors), math.nan)
    t = np.where(is_flat, math.nan, x / errors)
    rsquared = np.where(is_flat, math.nan, explained / (explained + residual * residual))

    exponents = projection.exponent[0] - factored.design.exponent - factored.exponents
    return [
        ldexp(x, exponents),
        ldexp(errors, exponents),
        t,
        two_sided_p_values(t, freedom),
        rsquared,
    ]


REGRESS = Operation[RegressOptions](
    "regress",
    (RECTANGULAR, Field("b", "m"), Field("weights", "m", "weight")),
    (
        *(Field(name, "n") for name in _PER_TERM),
        Field("rsquared", ""),
        Field("nobs", "", "count"),
    ),
    "column {info} (counted from 1) depends on earlier ones, or weight {info} is negative",
    _regress,
    options_in_double=lambda options: {**options, "was_single": True},
    shape_errors=VALUE_ERRORS,
    trivial_if_empty="",
)


@public
def regress(
    a: ArrayLike,
    b: ArrayLike,
    *,
    weights: ArrayLike = None,
    nan_policy: Literal["omit", "propagate"] = "omit",
    min_count: int | None = None,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
    """Weighted linear regression of each series on its design, with the statistics of the fit.

    Parameters
    ----------
    a : (..., m, n) array_like
        Real, with one column per term. No constant is added. The units of a column do not matter.
    b : (..., m) array_like
        Real observations.
    weights : (..., m) array_like, optional
        They multiply the squared residuals. A row of weight zero still counts as an observation:
        to drop a row, make its weight NaN.
    nan_policy : {"omit", "propagate"}
        Whether each series drops the rows that have a NaN in ``a``, ``b`` or ``weights``.
    min_count : int, optional
        A series with fewer rows is missing data: it gives NaN, but a true ``nobs``. The default,
        ``n + 1``, is the least that leaves a residual.

    Returns
    -------
    params : (..., n) dask array
        The coefficients.
    bse : (..., n) dask array
        Their standard errors, for independent noise whose variance is in proportion to
        ``1 / weights``.
    tvalues : (..., n) dask array
        ``params / bse``.
    pvalues : (..., n) dask array
        Two-sided, from Student's t with ``nobs - n`` degrees of freedom.
    rsquared : (...) dask array
        About the weighted mean if the columns span a constant, and else about zero.
    nobs : (...) dask array of int64
        The rows that were used.

    Notes
    -----
    These are the results of statsmodels' ``WLS``. But a series fails if a column depends on earlier
    ones over the rows that it uses, and its info is the number of that column, from 1. It also
    fails if a weight is negative. A series that is flat, in a model with a constant, has NaN for
    ``tvalues``, ``pvalues`` and ``rsquared``.

    Examples
    --------
    >>> import numpy as np, dasklinalg as dl
    >>> design = [[1, 0], [1, 1], [1, 2], [1, 3], [1, 4]]
    >>> fit = dl.regress(design, [[1, 3, np.nan, 8, 9], [2, 1, 2, 1, 2]]).compute()
    >>> fit.params[:, 1].round(2), fit.pvalues[:, 1].round(3), fit.nobs
    (array([2.1, 0. ]), array([0.007, 1.   ]), array([4, 5]))
    """
    a, b = as_array(a), as_array(b)
    if "c" in (a.dtype.kind, b.dtype.kind):
        raise TypeError("regress: a and b must be real. For a complex fit, use lstsq.")
    _, n = matrix_shape("regress", a)
    if not n:
        raise ValueError(f"regress: a has no columns: its shape is {a.shape}")
    try:
        least = n + 1 if min_count is None else operator.index(min_count)
    except TypeError:
        raise TypeError(f"regress: min_count must be an integer, not {min_count!r}") from None
    if least < 0:
        raise ValueError(f"regress: min_count must not be negative, but is {least}")
    weights = None if weights is None else as_array(weights)
    options = RegressOptions(
        omit=look_up("regress", "nan_policy", nan_policy, OMITS_NAN),
        min_count=max(least, 1),
        has_double_weights=has_double_weights(a, b, weights),
        was_single=False,
    )
    operands = {"a": a, "b": b, **given(weights=weights)}
    return Call(REGRESS, operands, options, Policy(on_error, return_info, backend))
