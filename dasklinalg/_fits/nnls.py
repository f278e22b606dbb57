"""SciPy's ``nnls`` for stacks of vectors."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._api.call import Policy
from dasklinalg._api.common import ArrayLike, BackendName, OnError
from dasklinalg._derivatives.rules import outputs_of
from dasklinalg._dtypes import working_dtype
from dasklinalg._errors import NON_FINITE
from dasklinalg._fits.calls import Causes, Fit, count_option, design_and_data, public_fit, report
from dasklinalg._fits.lawson_hanson import non_negative
from dasklinalg._fits.triangles import length_of, unit_of
from dasklinalg._language.loops import branch

CAUSES: Causes = {1: (RuntimeError, "the solution has not been found in maxiter iterations")}


class NnlsResult(NamedTuple):
    x: Any
    rnorm: Any


def most_solutions(maxiter: Any, columns: int) -> int:
    return count_option("nnls", "maxiter", maxiter, 10 * (columns + 3))


def solution(a: Any, b: Any, maxiter: int) -> tuple[Any, Any, Any]:
    """``x``, the norm of the residual and the code, in double precision."""
    a, b = a.astype(np.float64), b.astype(np.float64)
    units, unit = unit_of(a, axis=0), unit_of(b)
    a, b = a * (1 / units), b * (1 / unit)
    q, upper = outputs_of("qr", {"mode": "reduced"}, a=a)
    reached = b @ q
    is_finite = np.isfinite(reached).all()
    x, is_found = branch(
        is_finite,
        lambda: non_negative(upper, reached, units / units.max(), maxiter),
        [np.full_like(units, math.nan), ~is_finite],
    )
    code = np.where(is_finite, np.where(is_found, 0, 1), NON_FINITE)
    return x * (unit / units), length_of(b - a @ x) * unit, code


def _one_vector(a: Any, b: Any, maxiter: int, dtype: np.dtype[Any]) -> NnlsResult:
    x, rnorm, code = solution(a, b, maxiter)
    report(code, CAUSES)
    return NnlsResult(x.astype(dtype), rnorm.astype(dtype))


@public_fit
def nnls(
    a: ArrayLike,
    b: ArrayLike,
    *,
    maxiter: int | None = None,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
    """The ``x >= 0`` that minimizes ``|a @ x - b|``, as ``scipy.optimize.nnls`` gives it.

    Parameters
    ----------
    a : (..., m, n) array_like
        Real, of any shape and rank. One that all vectors share is reduced once.
    b : (..., m) array_like
        Real vectors.
    maxiter : int, optional
        The most least-squares problems to solve on the way; by default ``10 * (n + 3)``.

    Returns
    -------
    x : (..., n) dask array
        With exact zeros. Of several that are equally good, it is one that uses independent columns.
    rnorm : (...) dask array
        ``|a @ x - b|``.

    Notes
    -----
    The method is Lawson and Hanson's, in double precision. A vector fails with the code 1 if it
    needs more than ``maxiter`` iterations.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> x, rnorm = dl.nnls([[1, 0], [0, 1], [0, 0]], [[2, 1, 0], [2, -3, 4]]).compute()
    >>> x, rnorm
    (array([[2., 1.],
           [2., 0.]]), array([0., 5.]))
    """
    design, data = design_and_data("nnls", a, b)
    options = {
        "maxiter": most_solutions(maxiter, design.shape[-1]),
        "dtype": working_dtype(design, data),
    }
    operands: Any = {"a": (a, "mn"), "b": (b, "m")}
    return Fit(_one_vector, operands, options, ["n", ""], Policy(on_error, return_info, backend))
