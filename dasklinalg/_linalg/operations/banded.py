"""Linear systems with a band matrix."""

from __future__ import annotations

import operator
from typing import Any, Literal, TypedDict, Unpack

import numpy as np

from dasklinalg._api.call import Policy
from dasklinalg._api.common import ArrayLike, Keywords, look_up, pair, public
from dasklinalg._common.dtypes import given_epsilon, is_single
from dasklinalg._frontend.tracers.calls import call
from dasklinalg._frontend.tracers.constants import constant, positions
from dasklinalg._frontend.tracers.elementwise import ldexp, unit_exponent
from dasklinalg._frontend.tracers.failure import Verdict
from dasklinalg._frontend.tracers.reductions import largest_part
from dasklinalg._inputs.forms import as_array
from dasklinalg._ir.operations import VALUE_ERRORS, Field, Operation, Problem
from dasklinalg._linalg.operations import bands
from dasklinalg._linalg.operations.conditioning import (
    UNCHECKED,
    SolveOptions,
    adopt_solution,
    report_ill,
)
from dasklinalg._linalg.operations.fields import RIGHT_SIDE, SINGULAR, SOLUTION
from dasklinalg._linalg.operations.solvers import solver_call

_BAND = Field("ab", "mn")
_INDEFINITE = "the matrix is not positive definite (leading minor {info})"
_NEARLY_SINGULAR = (
    "the matrix is singular to working precision. For its solution regardless, as in inverse "
    "iteration, pass rcond=0 to dasklinalg's solve_banded or solveh_banded"
)
#: In units of eps. The elimination itself changes each entry by about one.
_LEAST_DISTANCE = 2
_GOLDEN_RATIO = (1 + 5**0.5) / 2


class Diagonals(TypedDict):
    """How many are stored below the main one and above it. A Hermitian matrix has one half."""

    below: int
    above: int


class BandOptions(SolveOptions, Diagonals):
    pass


def half_of(function: str, ab: Any, lower: bool) -> Diagonals:
    if ab.ndim < 2 or not ab.shape[-2]:
        raise ValueError(f"{function}: expected ab (..., u + 1, n), but got ab {tuple(ab.shape)}")
    count = ab.shape[-2] - 1
    return Diagonals(below=count, above=0) if lower else Diagonals(below=0, above=count)


def _is_singular(ab: Any, below: int, is_single: bool) -> Any:
    """Whether rounding errors in the entries could make the matrix singular.

    That is so if the spectral radius of ``abs(inv(a)) @ abs(a)``, which no scaling of the rows or
    the columns changes, is about ``1 / eps``. Two solves find the null vectors ``x`` and ``y`` that
    the matrix nearly has. A step of the power method from ``x``, weighted by ``y``, then gives it.
    """
    above = len(ab) - 1 - below
    ab = ldexp(ab, -unit_exponent(largest_part(ab)))
    turned = bands.transposed(ab, above)
    # No pattern of a matrix is orthogonal to these.
    probe = (positions(ab.shape[1], np.float64)[:, None] * _GOLDEN_RATIO) % 1 + 0.5
    options = BandOptions(**UNCHECKED, below=below, above=above)

    def sizes_of_terms(x: Any) -> Any:
        return bands.transpose_times(abs(turned), below, abs(x))

    x, _ = call(SOLVE_BANDED, options, ab=ab, b=probe)
    y, code = call(SOLVE_BANDED, {**options, "below": above, "above": below}, ab=turned, b=probe)
    before, weights = sizes_of_terms(x / largest_part(x)), abs(y) / largest_part(y)
    after = sizes_of_terms(call(SOLVE_BANDED, options, ab=ab, b=np.sign(y).conj() * before)[0])
    least = constant(_LEAST_DISTANCE * given_epsilon(is_single))
    return (code > 0) | ((weights * after).sum() * least > (weights * before).sum())


def _checked_solve(verdict: Verdict, options: BandOptions, ab: Any, b: Any) -> list[Any]:
    x, code = call(SOLVE_BANDED, {**options, **UNCHECKED}, ab=ab, b=b)
    ab = bands.without_corners(ab, options["above"])
    adopt_solution(verdict, ab, b, code)
    report_ill(verdict, b, _is_singular(ab, options["below"], options["is_single"]))
    return [x]


def _checked_solveh(verdict: Verdict, options: BandOptions, ab: Any, b: Any) -> list[Any]:
    x, code = call(SOLVEH_BANDED, {**options, **UNCHECKED}, ab=ab, b=b)
    whole = bands.whole_band(ab, options["above"])
    adopt_solution(verdict, whole, b, code)
    report_ill(verdict, b, _is_singular(whole, len(ab) - 1, options["is_single"]))
    return [x]


def _order(problem: Problem) -> int:
    return problem.sizes["n"]


def _solver(name: str, cause: str, second_pass: Any) -> Operation[BandOptions]:
    return Operation(
        name,
        (_BAND, RIGHT_SIDE),
        (SOLUTION,),
        cause,
        has_two_passes=lambda problem: problem.options["checks"],
        second_pass=second_pass,
        shape_errors=VALUE_ERRORS,
        trivial_if_empty="nr",
        cause_beyond_pivots=_NEARLY_SINGULAR,
        places=_order,
    )


SOLVE_BANDED = _solver("solve_banded", SINGULAR, _checked_solve)
SOLVEH_BANDED = _solver("solveh_banded", _INDEFINITE, _checked_solveh)
#: It is not public, and serves SciPy's name in a vectorized function.
CHOLESKY_BANDED = Operation[Diagonals](
    "cholesky_banded",
    (_BAND,),
    (Field("c", "mn"),),
    _INDEFINITE,
    shape_errors=VALUE_ERRORS,
    places=_order,
)


def diagonals_of(l_and_u: Any, ab: Any) -> Diagonals:
    below, above = map(operator.index, pair("solve_banded", "(l, u)", l_and_u))
    if min(below, above) < 0 or ab.ndim < 2 or ab.shape[-2] != below + above + 1:
        raise ValueError(
            "solve_banded: l and u must not be negative, and ab must have the shape "
            f"(..., l + u + 1, n), but they are {below} and {above}, and ab has {tuple(ab.shape)}"
        )
    return Diagonals(below=below, above=above)


def _checking(function: str, ab: Any, rcond: Any) -> SolveOptions:
    checks = look_up(function, "rcond", rcond, {None: True, 0: False})
    return SolveOptions(checks=checks, is_single=is_single(ab))


@public
def solve_banded(
    l_and_u: tuple[int, int],
    ab: ArrayLike,
    b: ArrayLike,
    *,
    vector: bool = False,
    rcond: Literal[0] | None = None,
    **keywords: Unpack[Keywords],
) -> Any:
    """Solve ``a @ x = b`` for each band matrix, by LU with partial pivoting.

    Parameters
    ----------
    l_and_u : (int, int)
        How many diagonals lie below and above the main one.
    ab : (..., l + u + 1, n) array_like
        The diagonals as rows, with the highest diagonal first, so that ``ab[u + i - j, j]`` is
        ``a[i, j]``. The unused entries in two corners of ``ab`` are not read.
    b : (..., n, r) or (n,) array_like
        Right-hand sides. As in NumPy 2, only a one-dimensional ``b`` is a vector.
    vector : bool
        Read ``b`` as a stack of vectors, along its last axis.
    rcond : {None, 0}
        With 0, a matrix fails only if a pivot is exactly zero.

    Returns
    -------
    x : (..., n, r) dask array
        If ``b`` holds vectors, the shape is ``(..., n)``.

    Notes
    -----
    Time and memory are linear in ``n``. A matrix that is shared by a whole block is factorized only
    once. NaN or Inf in a column of ``b`` makes only that column of ``x`` NaN.

    A matrix fails if a pivot is zero, and the info code is the number of that pivot, counted from
    1. A matrix that has a small pivot is examined further, and fails with the code ``n + 1`` if it
    is singular to working precision.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> ab = [[0.0, -1.0, -1.0], [2.0, 2.0, 2.0], [-1.0, -1.0, 0.0]]
    >>> dl.solve_banded((1, 1), ab, [[1.0, 0.0, 1.0], [0.0, 0.0, 4.0]], vector=True).compute()
    array([[1., 1., 1.],
           [1., 2., 3.]])
    """
    diagonals = diagonals_of(l_and_u, ab := as_array(ab))
    options = BandOptions(**_checking("solve_banded", ab, rcond), **diagonals)
    return solver_call(SOLVE_BANDED, {"ab": ab}, b, vector, options, Policy(**keywords))


@public
def solveh_banded(
    ab: ArrayLike,
    b: ArrayLike,
    *,
    lower: bool = False,
    vector: bool = False,
    rcond: Literal[0] | None = None,
    **keywords: Unpack[Keywords],
) -> Any:
    """Solve ``a @ x = b`` for each Hermitian positive definite band matrix, by Cholesky's method.

    Parameters
    ----------
    ab : (..., u + 1, n) array_like
        The diagonals of the upper half as rows, with the highest diagonal first, so that
        ``ab[u + i - j, j]`` is ``a[i, j]``. The unused corner of ``ab`` and the imaginary part of
        the main diagonal are not read.
    b : (..., n, r) or (n,) array_like
        Right-hand sides. As in NumPy 2, only a one-dimensional ``b`` is a vector.
    lower : bool
        Whether ``ab`` holds the lower half instead, so that ``ab[i - j, j]`` is ``a[i, j]``.
    vector : bool
        Read ``b`` as a stack of vectors, along its last axis.
    rcond : {None, 0}
        With 0, a matrix fails only if a pivot is not positive.

    Returns
    -------
    x : (..., n, r) dask array
        If ``b`` holds vectors, the shape is ``(..., n)``.

    Notes
    -----
    A matrix that is not positive definite fails. Its info code is the order of the first leading
    minor that is not positive. As in `solve_banded`, a matrix that has a small pivot fails with the
    code ``n + 1`` if it is singular to working precision.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.solveh_banded([[0.0, -1.0, -1.0], [2.0, 2.0, 2.0]], [0.0, 0.0, 4.0]).compute()
    array([1., 2., 3.])
    """
    diagonals = half_of("solveh_banded", ab := as_array(ab), lower)
    options = BandOptions(**_checking("solveh_banded", ab, rcond), **diagonals)
    return solver_call(SOLVEH_BANDED, {"ab": ab}, b, vector, options, Policy(**keywords))
