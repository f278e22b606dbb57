"""Robust linear regression with the statistics of statsmodels' ``RLM``."""

from __future__ import annotations

import math
from typing import Any, Literal, NamedTuple, Unpack

import numpy as np

from dasklinalg._api.call import Policy
from dasklinalg._api.common import ArrayLike, Keywords, look_up
from dasklinalg._common.dtypes import DOUBLE_EPS, working_dtype
from dasklinalg._common.errors import NON_FINITE
from dasklinalg._frontend.tracers.loops import branch
from dasklinalg._frontend.tracers.reductions import first_place
from dasklinalg._frontend.tracers.refusals import at_one_line
from dasklinalg._frontend.tracers.status import the_status
from dasklinalg._ir.blame import Blame
from dasklinalg._linalg.fits.calls import Fit, count_option, design_and_data, public_fit, report
from dasklinalg._linalg.fits.reweighting import MOST_ITERATIONS, NORMS, Estimate, Norm, reweighted
from dasklinalg._linalg.fits.triangles import (
    by_cholesky,
    identity_like,
    length_of,
    solved,
    triangularized,
    unit_of,
)
from dasklinalg._linalg.operations.dependence import rounding_of
from dasklinalg._linalg.operations.designs import OMITS_NAN
from dasklinalg._linalg.operations.special import erfc

#: The root of the loss's curvature along a column, where 1 is that of least squares.
_LEAST_SUPPORT = 1e-6


class RobustResult(NamedTuple):
    params: Any
    bse: Any
    tvalues: Any
    pvalues: Any
    scale: Any
    weights: Any
    nobs: Any


def _is_fitted(fit: Estimate) -> Any:
    return abs(fit.residuals) <= 100 * fit.rounding


def _deviation(fit: Estimate, norm: Norm, is_gap: Any, count: Any) -> tuple[Any, Any]:
    """What takes the place of the noise in the standard errors, Huber's H1; and the weights."""
    is_exact, n = fit.scale == 0, len(fit.x)
    z = np.where(is_exact, 0, fit.residuals * (1 / fit.scale))
    weights, slopes = norm.weight(z), np.where(is_gap, 0, norm.psi_slope(z))
    mean = slopes.sum() / count
    correction = 1 + n / count * (np.square(slopes).sum() / count / (mean * mean) - 1)
    deviation = correction * fit.scale * length_of(z * weights) / np.sqrt(count - n) / abs(mean)
    weights = np.where(is_exact, _is_fitted(fit), weights)
    return np.where(count > n, deviation, math.nan), np.where(is_gap, math.nan, weights)


def _unsupported_column(fit: Estimate, norm: Norm, basis: Any, is_gap: Any) -> Any:
    """The first that the rows which still count do not hold at a minimum of the loss, or 0.

    The rows of ``basis`` are the design's columns, made orthonormal in their order.
    """
    # A row beyond the loss's inflection pulls the harder the nearer it gets, so it holds nothing.
    holding = np.maximum(norm.psi_slope(fit.residuals * (1 / fit.scale)), 0)
    curvatures = np.where(fit.scale == 0, _is_fitted(fit), holding)
    hessian = (basis * np.where(is_gap, 0, curvatures)) @ basis.T
    (upper, _), _ = by_cholesky(np.concatenate([hessian, hessian[:, :1]], axis=1))
    return first_place(~(upper.diagonal() > _LEAST_SUPPORT))


@at_one_line()
def _one_series(
    a: Any, b: Any, norm: str, omits: bool, min_count: int, rounding: float, dtype: np.dtype[Any]
) -> RobustResult:
    n, a, b = a.shape[1], a.astype(np.float64), b.astype(np.float64)
    is_gap = np.isnan(a).any(axis=1) | np.isnan(b) if omits else np.zeros_like(b, bool)
    b, rows, is_present = np.where(is_gap, 0, b), (~is_gap).sum(), np.isfinite(a)
    is_finite = (is_present.all(axis=1) | is_gap).all() & np.isfinite(b).all()
    # The gaps of a series stay out of these, so that a design is shared as long as it can be.
    columns, count = np.where(is_present, a, 0).T, rows.astype(np.float64)
    units, unit = unit_of(columns, axis=1), unit_of(b)
    columns, b = columns * (1 / units)[:, None], b * (1 / unit)

    upper, reached = triangularized(np.where(is_gap, 0, columns), b)
    inverse = solved(upper, identity_like(upper))
    # Column j of the inverse combines the first j columns of the design into a unit vector.
    growth = (length_of(upper, axis=0)[:, None] * abs(inverse)).sum(axis=0)
    tolerance = np.maximum((8 + 2 * np.sqrt(count)) * DOUBLE_EPS, rounding)
    dependent = first_place((upper.diagonal() == 0) | ~(growth * tolerance < 1))
    code = np.where(is_finite & (rows >= min_count), dependent, NON_FINITE).astype(np.int32)
    cause = "column {info} (counted from 1) depends on earlier ones"
    the_status().check(Blame("qr", cause, range(1, n + 1)), code)

    start, nothing = solved(upper, reached), np.full_like(unit, math.nan)
    fit = Estimate(
        *branch(
            code == 0,
            lambda: reweighted(columns, b, is_gap, rows, start, NORMS[norm]),
            [start * nothing, b * nothing, nothing, nothing, code != 0],
        )
    )
    cause = f"the fit has not converged in {MOST_ITERATIONS} iterations"
    report(np.where(fit.has_converged, 0, n + 1), {n + 1: (RuntimeError, cause)})
    (unsupported,) = branch(
        (code == 0) & ((fit.scale == 0) | NORMS[norm].redescends),
        lambda: [_unsupported_column(fit, NORMS[norm], inverse.T @ columns, is_gap)],
        [np.zeros_like(code)],
    )
    cause = "the rows that determine column {info} (counted from 1) all count as outliers"
    the_status().check(Blame("qr", cause, range(1, n + 1)), unsupported)

    deviation, weights = _deviation(fit, NORMS[norm], is_gap, count)
    sensitivities = length_of(inverse, axis=1)
    errors = sensitivities * deviation
    # What rounding alone makes of an exact fit is no evidence for a term.
    is_noise = (errors == 0) & (abs(fit.x) <= 100 * fit.rounding * np.sqrt(count) * sensitivities)
    is_flat = np.where(is_gap, -math.inf, b).max() == np.where(is_gap, math.inf, b).min()
    t = np.where(is_flat & (errors == 0), math.nan, np.where(is_noise, 0, fit.x / errors))
    p, factors = erfc(abs(t) * math.sqrt(0.5)), unit / units
    floats = fit.x * factors, errors * factors, t, p, fit.scale * unit, weights
    return RobustResult._make([*(x.astype(dtype) for x in floats), np.where(is_finite, rows, -1)])


@public_fit
def robust_regress(
    a: ArrayLike,
    b: ArrayLike,
    *,
    norm: Literal["huber", "bisquare"] = "huber",
    nan_policy: Literal["omit", "propagate"] = "omit",
    min_count: int | None = None,
    **keywords: Unpack[Keywords],
) -> Any:
    """Linear regression of each series that gives outliers less weight, with its statistics.

    Parameters
    ----------
    a : (..., m, n) array_like
        The real design matrix, with one column per term. No constant column is added. The units of
        a column do not affect the fit.
    b : (..., m) array_like
        Real observations.
    norm : {"huber", "bisquare"}
        The weight function. Huber's weights fall off for residuals beyond 1.345 times ``scale``.
        Tukey's bisquare weights reach zero at 4.685 times ``scale``.
    nan_policy : {"omit", "propagate"}
        Whether each series drops the rows that have a NaN in ``a`` or ``b``.
    min_count : int, optional
        A series with fewer usable rows than this is missing data. Its results are NaN, but ``nobs``
        still counts its rows. The default is ``n + 1``.

    Returns
    -------
    params : (..., n) dask array
        The coefficients.
    bse : (..., n) dask array
        Their standard errors, by Huber's formula H1.
    tvalues : (..., n) dask array
        ``params / bse``.
    pvalues : (..., n) dask array
        Two-sided p-values, from the normal distribution.
    scale : (...) dask array
        A robust estimate of the noise's standard deviation: the median magnitude of the residuals,
        divided by 0.6745.
    weights : (..., m) dask array
        The weight of each row, from 0 to 1. It is NaN for a row that was dropped.
    nobs : (...) dask array of int64
        The number of rows that were used.

    Notes
    -----
    The results are those of statsmodels' ``RLM`` with its defaults, wherever ``RLM`` converges.
    ``RLM`` stops after 50 iterations even if it has not converged. Here a series may take 2,000
    iterations, and then fails with the info code ``n + 1``.

    A series also fails if a column depends on earlier columns, or if only outliers distinguish it
    from them. For example, all rows of a dummy variable may get the weight 0. The info code is then
    the number of that column, counted from 1.

    If more than half of the rows are fitted exactly, ``scale`` and ``bse`` are 0, and the other
    rows have the weight 0. If all values of a series are equal, ``tvalues`` and ``pvalues`` are
    NaN.

    Examples
    --------
    >>> import numpy as np, dasklinalg as dl
    >>> design = np.stack([np.ones(7), np.arange(7)], axis=1)
    >>> fit = dl.robust_regress(design, [0.1, 0.9, 2.1, 30, 3.9, 5.1, 5.9], norm="bisquare")
    >>> fit.params.compute().round(), fit.weights.compute().round()
    (array([0., 1.]), array([1., 1., 1., 0., 1., 1., 1.]))
    """
    design, data = design_and_data("robust_regress", a, b)
    look_up("robust_regress", "norm", norm, NORMS)
    least = count_option("robust_regress", "min_count", min_count, design.shape[-1] + 1, least=0)
    options = {
        "norm": norm,
        "omits": look_up("robust_regress", "nan_policy", nan_policy, OMITS_NAN),
        "min_count": max(least, 1),
        "rounding": rounding_of(design),
        "dtype": working_dtype(design, data),
    }
    operands: Any = {"a": (a, "mn"), "b": (b, "m")}
    outputs = ["n", "n", "n", "n", "", "m", ""]
    return Fit(_one_series, operands, options, outputs, Policy(**keywords))
