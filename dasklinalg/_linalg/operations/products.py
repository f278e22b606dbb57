"""Matrix products and powers."""

from __future__ import annotations

import operator
from typing import Any, TypedDict, Unpack

import numpy as np

from dasklinalg._api.call import Call, Policy
from dasklinalg._api.common import ArrayLike, Keywords, public
from dasklinalg._common.dtypes import is_single
from dasklinalg._frontend.tracers.arranging import identity
from dasklinalg._frontend.tracers.failure import Verdict
from dasklinalg._frontend.tracers.reductions import largest_part
from dasklinalg._inputs.forms import as_array
from dasklinalg._ir.operations import VALUE_ERRORS, Field, NoOptions, Operation
from dasklinalg._linalg.operations.fields import RECTANGULAR, RIGHT_SIDE, SQUARE
from dasklinalg._linalg.operations.overflow import has_overflowed, product_beside_overflow
from dasklinalg._linalg.operations.solvers import INV, NEARLY_SINGULAR, ZERO_PIVOT


def _matmul(verdict: Verdict, options: NoOptions, a: Any, b: Any) -> list[Any]:
    verdict.mark_incomplete(~(np.isfinite(largest_part(a)) & np.isfinite(largest_part(b))))
    return [a @ b]


MATMUL = Operation[NoOptions](
    "matmul",
    (RECTANGULAR, RIGHT_SIDE),
    (Field("product", "mr"),),
    definition=_matmul,
    shape_errors=VALUE_ERRORS,
)


@public
def matmul(
    a: ArrayLike, b: ArrayLike, *, vector: bool = False, **keywords: Unpack[Keywords]
) -> Any:
    """Product ``a @ b`` of each pair of matrices.

    Parameters
    ----------
    a : (..., m, n) or (n,) array_like
    b : (..., n, r) or (n,) array_like
    vector : bool
        Read ``b`` as a stack of vectors, along its last axis.

    Returns
    -------
    product : (..., m, r) dask array
        As in NumPy, a one-dimensional operand is a vector, and its axis is left out.

    Notes
    -----
    Unlike in NumPy, integers become float64. As in NumPy, NaN and Inf affect only their own rows
    and columns of the product. They give the info code -1. A product never fails.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.matmul([[1, 2], [3, 4]], [1, 1]).compute()
    array([3., 7.])
    """
    a, b = as_array(a), as_array(b)
    unit_axes = "m" * (a.ndim == 1) + "r" * bool(vector or b.ndim == 1)
    return Call(MATMUL, {"a": a, "b": b}, NoOptions(), Policy(**keywords), unit_axes=unit_axes)


class PowerOptions(TypedDict):
    exponent: int
    is_single: bool


def _matrix_power(verdict: Verdict, options: PowerOptions, a: Any) -> list[Any]:
    exponent = options["exponent"]
    if exponent < 0:
        (a,) = verdict.call(INV, {"checks": True, "is_single": options["is_single"]}, a=a)
    else:
        verdict.screen(a)
    power = a if exponent else identity(len(a), len(a), a.dtype)
    times = product_beside_overflow if verdict.stage == "second" else np.matmul
    for digit in f"{abs(exponent):b}"[1:]:
        power = times(times(power, power), a) if digit == "1" else times(power, power)
    if abs(exponent) > 1:
        verdict.doubt(has_overflowed(power))
    return [power]


MATRIX_POWER = Operation[PowerOptions](
    "matrix_power",
    (SQUARE,),
    (Field("power", "nn"),),
    ZERO_PIVOT,
    _matrix_power,
    cause_beyond_pivots=NEARLY_SINGULAR,
    has_two_passes=lambda problem: not 0 <= problem.options["exponent"] <= 2,
)


@public
def matrix_power(a: ArrayLike, n: int, **keywords: Unpack[Keywords]) -> Any:
    """Each matrix to an integer power, by repeated squaring.

    Parameters
    ----------
    a : (..., m, m) array_like
    n : int
        The exponent. If it is negative, the inverse is raised to ``-n``.

    Returns
    -------
    power : (..., m, m) dask array

    Notes
    -----
    Unlike in NumPy, integers become float64. With a negative exponent, a matrix fails if it would
    fail in `inv`.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.matrix_power([[1, 1], [1, 0]], 10).compute()
    array([[89., 55.],
           [55., 34.]])
    """
    a = as_array(a)
    try:
        options = PowerOptions(exponent=operator.index(n), is_single=is_single(a))
    except TypeError:
        raise TypeError(f"matrix_power: the exponent must be an integer, not {n!r}") from None
    return Call(MATRIX_POWER, {"a": a}, options, Policy(**keywords))
