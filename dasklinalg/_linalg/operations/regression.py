"""Linear regression with its statistics, by the QR of the design."""

from __future__ import annotations

import math
import operator
from typing import Any, Literal, NamedTuple, TypedDict, Unpack

import numpy as np

from dasklinalg._api.call import Call, Policy
from dasklinalg._api.common import ArrayLike, Keywords, given, look_up, public
from dasklinalg._api.results import Result
from dasklinalg._common.dtypes import DOUBLE_EPS
from dasklinalg._frontend.tracers.arranging import identity
from dasklinalg._frontend.tracers.constants import constant, positions
from dasklinalg._frontend.tracers.elementwise import exponent_of, ldexp
from dasklinalg._frontend.tracers.failure import Verdict
from dasklinalg._frontend.tracers.reductions import first_place, largest_part
from dasklinalg._inputs.forms import as_array
from dasklinalg._ir.operations import VALUE_ERRORS, Field, Operation, always
from dasklinalg._ir.shapes import matrix_shape
from dasklinalg._linalg.operations.dependence import column_norms, rounding_of
from dasklinalg._linalg.operations.designs import (
    OMITS_NAN,
    Design,
    Projection,
    Rows,
    has_double_weights,
    rows_or_columns,
    substituted,
)
from dasklinalg._linalg.operations.digits import SAFE_CONDITION, lacks_digits
from dasklinalg._linalg.operations.fields import RECTANGULAR
from dasklinalg._linalg.operations.intercepts import Intercept, is_narrow
from dasklinalg._linalg.operations.student import two_sided_p_values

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
    #: What precision below double has left in doubt of the design and of the data, or 0.
    rounding: float
    data_rounding: float


class _Factored:
    """The design with columns near 1, so that their units cannot matter, and its inverse R."""

    def __init__(self, verdict: Verdict, a: Any, rows: Rows, rounding: float) -> None:
        n, limits, a = a.shape[1], np.finfo(a.dtype), rows.without_gaps(a)
        bound = int(limits.maxexp) - 2
        self._exponents = np.clip(exponent_of(largest_part(a, axis=0)), -bound, bound)
        self.design = Design(
            verdict, a * ldexp(np.ones_like(self._exponents), -self._exponents), rows
        )
        upper, self.norms = self.design.upper, self.design.column_norms
        #: What arithmetic can leave of a vector that the columns span, relative to their parts in
        #: it; and what it and the rounding of the columns can.
        self.own_rounding = (8 + 2 * np.sqrt(rows.count)) * float(limits.eps)
        self.rounding = np.maximum(self.own_rounding, rounding)

        is_void = ~(abs(upper.diagonal()) > self.norms * float(limits.eps))
        is_void = is_void | (positions(n, a.dtype) >= rows.count)
        unit = identity(n, n, a.dtype)
        self.upper = np.where(is_void & (unit == 1), 1, upper)
        inverse = substituted(self.upper, unit)
        #: By how much each coefficient moves with the data.
        self.sensitivities = column_norms(inverse.T)
        # Column j of the inverse combines the first j columns of the design into a unit vector.
        growth = self.parts(inverse)
        if a.dtype == np.float32:
            is_safe = ~is_void & (growth < SAFE_CONDITION) & (growth * self.rounding < 0.5)
            verdict.doubt(~is_safe.all() & (verdict.code == 0))
        else:
            verdict.report(first_place(is_void | ~(growth * self.rounding < 1)))

    def parts(self, x: Any) -> Any:
        """For each column of ``x``, the sum of the lengths of what ``a @ x`` adds up."""
        return (self.norms[:, None] * abs(x)).sum(axis=0)

    def fit(self, b: Any, centres: Any = None) -> tuple[Projection, Any, Any]:
        """The projection, the solutions, and the exponents from those to the caller's units."""
        projection = self.design.project(b, centres)
        exponents = projection.exponent - self.design.exponent - self._exponents[:, None]
        return projection, substituted(self.upper, projection.reached), exponents


def _regress(
    verdict: Verdict, options: RegressOptions, a: Any, b: Any, weights: Any = None
) -> list[Any]:
    (m, n), count = a.shape, constant(len(a), a.dtype)
    outputs: list[Any] = [0] * 5
    if m:
        rows = Rows(verdict, a, b[:, None], weights, options["omit"])
        count, factored = rows.count, _Factored(verdict, a[:, :m], rows, options["rounding"])
        if m >= n:
            outputs = _statistics(verdict, options, factored, a, b, count - constant(n, a.dtype))
        else:
            verdict.screen(rows.without_gaps(np.concatenate([a, b[:, None]], axis=1)))
            verdict.report(m + 1)
    is_scarce = (count < constant(options["min_count"], a.dtype)) & ~verdict.is_missing
    verdict.mark_missing(is_scarce)
    verdict.fillings["nobs"] = np.where(is_scarce, count, -1)
    return [*outputs, count]


def _statistics(
    verdict: Verdict, options: RegressOptions, factored: _Factored, a: Any, b: Any, freedom: Any
) -> list[Any]:
    intercept = Intercept.among_columns(a)
    if verdict.stage == "second":
        rows = factored.design.rows
        intercept = intercept.or_implied(a, rows, lambda side: ldexp(*factored.fit(side)[1:]))
    # The fit of a column of ones shows whether the model has a constant, be it only implied.
    projection, solutions, exponents = factored.fit(
        np.stack([b, np.ones_like(b)], axis=1), np.stack([intercept.exists, False])
    )
    (z, z_of_ones), (residual, residual_of_ones) = projection.reached.T, projection.residual_norms
    (parts, parts_of_ones), exponents = factored.parts(solutions), exponents[:, 0]
    offset, spread = projection.offsets[0], projection.spreads[0]
    verdict.mark_missing(np.isnan(residual))
    has_constant = intercept.exists | (residual_of_ones <= parts_of_ones * factored.rounding)
    is_implied = has_constant & ~intercept.exists
    verdict.doubt(is_implied & is_narrow(projection)[0] & (verdict.code == 0))

    level = intercept.coefficients(offset)[:, 0]
    x = solutions[:, 0] + ldexp(level, -exponents)
    if a.dtype == np.float32:
        fit = solutions[:, :1], x[:, None], residual[None], freedom
        verdict.doubt(lacks_digits(factored.norms, factored.sensitivities, *fit))
        verdict.doubt(is_implied & (residual_of_ones > parts_of_ones * options["rounding"]))

    mean = np.where(has_constant, (z * z_of_ones).sum() / (z_of_ones * z_of_ones).sum(), 0)
    explained = np.square(z - mean * z_of_ones).sum()
    errors = np.where(freedom > 0, factored.sensitivities * (residual / np.sqrt(freedom)), math.nan)
    # What rounding alone makes of an exact fit is no evidence for a term.
    given = max(options["rounding"], options["data_rounding"])
    noise = parts * factored.own_rounding + np.linalg.norm(z) * given
    noise = noise + factored.parts(x[:, None])[0] * (DOUBLE_EPS / 2)
    is_noise = (residual <= noise) & (abs(x) <= factored.sensitivities * noise) & (freedom > 0)
    t = np.where(is_noise, 0, x / errors)
    # Of a flat series, all but the constant is rounding error, and so would these ratios be.
    is_flat = (has_constant | (offset == 0)) & (spread == 0)
    errors, t = np.where(is_flat & (freedom > 0), 0, errors), np.where(is_flat, math.nan, t)
    rsquared = np.where(is_flat, math.nan, explained / (explained + residual * residual))
    return [
        ldexp(solutions[:, 0], exponents) + level,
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
    places=rows_or_columns,
    has_two_passes=always,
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
    **keywords: Unpack[Keywords],
) -> Any:
    """Weighted linear regression of each series on its design, with the statistics of the fit.

    Parameters
    ----------
    a : (..., m, n) array_like
        The real design matrix, with one column per term. No constant column is added. The units of
        a column do not affect the fit.
    b : (..., m) array_like
        Real observations.
    weights : (..., m) array_like, optional
        The weights multiply the squared residuals. A row whose weight is zero is dropped, even if
        it holds NaN.
    nan_policy : {"omit", "propagate"}
        Whether each series drops the rows that have a NaN in ``a``, ``b`` or ``weights``.
    min_count : int, optional
        A series with fewer usable rows than this is missing data. Its results are NaN, but ``nobs``
        still counts its rows. The default is ``n + 1``, which leaves one degree of freedom.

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
        Two-sided p-values, from Student's t distribution with ``nobs - n`` degrees of freedom.
    rsquared : (...) dask array
        The share of the sum of squares that the fit explains. The squares are taken about the
        weighted mean if the columns span a constant, and otherwise about zero.
    nobs : (...) dask array of int64
        The number of rows that were used.

    Notes
    -----
    The results are those of statsmodels' ``WLS`` on the rows that are used.

    A series fails if a column depends on earlier columns over those rows. The info code is the
    number of that column, counted from 1. A series also fails if a weight is negative.

    If the model has a constant and all values of a series are equal, ``tvalues``, ``pvalues`` and
    ``rsquared`` are NaN. If a fit is exact up to rounding, a coefficient that is only rounding
    error has a t-value of 0.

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
        rounding=rounding_of(a),
        data_rounding=rounding_of(b),
    )
    operands = {"a": a, "b": b, **given(weights=weights)}
    return Call(REGRESS, operands, options, Policy(**keywords))
