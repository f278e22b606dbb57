"""Square linear systems, and the inverse."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Literal, TypedDict, TypeVar, Unpack

import numpy as np

from dasklinalg._api.call import Call, Policy
from dasklinalg._api.common import (
    ArrayLike,
    Keywords,
    given,
    look_up,
    pair,
    public,
)
from dasklinalg._common.dtypes import is_single
from dasklinalg._frontend.tracers.arranging import adjoint
from dasklinalg._frontend.tracers.calls import call
from dasklinalg._frontend.tracers.elementwise import ldexp, unit_exponent
from dasklinalg._frontend.tracers.failure import Verdict
from dasklinalg._frontend.tracers.reductions import largest_part
from dasklinalg._inputs.forms import as_array
from dasklinalg._ir.operations import VALUE_ERRORS, Field, Operation, Options, Problem, always
from dasklinalg._linalg.operations.conditioning import (
    UNCHECKED,
    SolveOptions,
    adopt_solution,
    careful_inv,
    careful_solve,
    is_singular,
    one_norm,
    report_ill,
)
from dasklinalg._linalg.operations.decompositions import CHOLESKY, LU_UNPACK
from dasklinalg._linalg.operations.factors import SUBSTITUTE, SubstituteOptions
from dasklinalg._linalg.operations.fields import RIGHT_SIDE, SINGULAR, SOLUTION, SQUARE
from dasklinalg._linalg.operations.structures import STRUCTURES, TRIANGULAR, whole_matrix

Transposition = Literal[0, 1, 2, "N", "T", "C"]

_TRANSPOSITIONS = {0: 0, 1: 1, 2: 2, "N": 0, "T": 1, "C": 2}
_Options = TypeVar("_Options", bound=Options)


ZERO_PIVOT = f"{SINGULAR}. It has no solution, even with rcond=0"
NEARLY_SINGULAR = (
    "the matrix is singular to working precision. For its solution regardless, as in inverse "
    "iteration, pass rcond=0 to dasklinalg's solve, inv, lu_solve or cho_solve"
)

SOLVE = Operation[SolveOptions](
    "solve",
    (SQUARE, RIGHT_SIDE),
    (SOLUTION,),
    ZERO_PIVOT,
    cause_beyond_pivots=NEARLY_SINGULAR,
    has_two_passes=always,
    second_pass=careful_solve,
)


@public
def solve(
    a: ArrayLike,
    b: ArrayLike,
    lower: bool = False,
    *,
    assume_a: str | None = None,
    transposed: bool = False,
    vector: bool = False,
    rcond: ArrayLike = None,
    **keywords: Unpack[Keywords],
) -> Any:
    """Solve ``a @ x = b`` for each matrix, by default by LU with partial pivoting.

    Parameters
    ----------
    a : (..., n, n) array_like
    b : (..., n, r) or (n,) array_like
        Right-hand sides. As in NumPy 2, only a one-dimensional ``b`` is a vector.
    lower : bool
        If ``assume_a`` is symmetric, Hermitian or positive definite, read the lower triangle
        instead of the upper one.
    assume_a : str, optional
        The structure of ``a``, which decides what part of it is read. ``"general"`` (or ``"gen"``)
        and ``"banded"`` read the whole matrix. ``"symmetric"`` (``"sym"``), ``"hermitian"``
        (``"her"``) and ``"positive definite"`` (``"pos"``) read one triangle. ``"diagonal"``,
        ``"tridiagonal"``, ``"upper triangular"`` and ``"lower triangular"`` read the part that they
        name. The default is ``"general"``.
    transposed : bool
        Solve ``a.T @ x = b``, without conjugation.
    vector : bool
        Read ``b`` as a stack of vectors, along its last axis.
    rcond : (...) array_like, optional
        Replaces the default test for a singular matrix. A matrix then fails if its reciprocal
        condition number in the 1-norm, without scaling, is below ``rcond``. That test computes an
        inverse. With 0, a matrix fails only if a pivot is exactly zero. It broadcasts with the
        batch axes.

    Returns
    -------
    x : (..., n, r) dask array
        If ``b`` holds vectors, the shape is ``(..., n)``.

    Notes
    -----
    The batch axes of ``a`` and ``b`` broadcast. A matrix that is shared by a whole block is
    factorized only once. NaN or Inf in a column of ``b`` makes only that column of ``x`` NaN.

    A matrix fails if it is singular to working precision. That means that its reciprocal condition
    number is below the ``eps`` of its dtype, even after its rows and columns have been scaled. For
    ``n < 7`` the limit is ``7 / n`` times ``eps``, but at most ``2 * eps`` in single precision. The
    info code is the number of the first zero pivot, counted from 1, or ``n + 1`` if no pivot is
    exactly zero.

    If ``assume_a`` says that the matrix is diagonal or triangular, it is solved by substitution,
    and by default it fails only if a diagonal entry is exactly zero. A positive definite matrix is
    solved by Cholesky factorization, and also fails if a leading minor is not positive.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.solve([[2.0, 0.0], [0.0, 4.0]], [[2.0, 4.0], [1.0, 1.0]], vector=True).compute()
    array([[1.  , 1.  ],
           [0.5 , 0.25]])
    """
    operands, options = _matrix_and_rcond(a, rcond)
    structure, policy = look_up("solve", "assume_a", assume_a, STRUCTURES), Policy(**keywords)
    if structure == "general" and not transposed:
        operation = CHECKED_SOLVE if "rcond" in operands else SOLVE
        return solver_call(operation, operands, b, vector, options, policy)
    own = StructureOptions(
        **options, structure=structure, lower=bool(lower), trans=bool(transposed)
    )
    variant = _WITH_STRUCTURE[structure == "positive definite"]["rcond" in operands]
    return solver_call(variant, operands, b, vector, own, policy)


def _matrix_and_rcond(
    a: ArrayLike, rcond: ArrayLike, name: str = "a"
) -> tuple[dict[str, Any], SolveOptions]:
    a, is_zero = as_array(a), isinstance(rcond, int | float) and rcond == 0
    options = SolveOptions(checks=rcond is None, is_single=is_single(a))
    return {name: a, **given(rcond=None if is_zero else rcond)}, options


INV = Operation[SolveOptions](
    "inv",
    (SQUARE,),
    (Field("inverse", "nn", roles="nm"),),
    ZERO_PIVOT,
    cause_beyond_pivots=NEARLY_SINGULAR,
    has_two_passes=always,
    second_pass=careful_inv,
)


@public
def inv(a: ArrayLike, *, rcond: ArrayLike = None, **keywords: Unpack[Keywords]) -> Any:
    """Inverse of each matrix, by LU with partial pivoting or a closed form that is as accurate.

    Parameters
    ----------
    a : (..., n, n) array_like
    rcond : (...) array_like, optional
        Replaces the default test for a singular matrix. A matrix then fails if its reciprocal
        condition number in the 1-norm, without scaling, is below ``rcond``. With 0, a matrix fails
        only if a pivot is exactly zero. It broadcasts with the batch axes.

    Returns
    -------
    inverse : (..., n, n) dask array

    Notes
    -----
    A matrix fails if it is singular to working precision, as in `solve`. The info code is the
    number of the first zero pivot, counted from 1, or ``n + 1`` if no pivot is exactly zero.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.inv([[[2.0]], [[0.0]]], on_error="nan").compute().ravel()
    array([0.5, nan])
    """
    operands, options = _matrix_and_rcond(a, rcond)
    operation = CHECKED_INV if "rcond" in operands else INV
    return Call(operation, operands, options, Policy(**keywords))


def _check_condition(verdict: Verdict, a: Any, inverse: Any, rcond: Any) -> None:
    """For an ``a`` whose norm cannot overflow."""
    verdict.mark_missing(np.isnan(rcond))
    reciprocal = 1 / one_norm(a) / one_norm(inverse)
    report_ill(verdict, a, np.where(np.isnan(reciprocal), 0, reciprocal) < rcond)


def _checked_inv(verdict: Verdict, options: SolveOptions, a: Any, rcond: Any) -> list[Any]:
    (inverse,), exponent = verdict.call(INV, options, a=a), unit_exponent(largest_part(a))
    _check_condition(verdict, ldexp(a, -exponent), ldexp(inverse, exponent), rcond)
    return [inverse]


def _check_matrix(verdict: Verdict, a: Any, rcond: Any) -> None:
    scaled = ldexp(a, -unit_exponent(largest_part(a)))
    _check_condition(verdict, scaled, call(INV, UNCHECKED, a=scaled)[0], rcond)


def _checked_solve(
    verdict: Verdict, options: SolveOptions, a: Any, b: Any, rcond: Any
) -> list[Any]:
    x, code = call(SOLVE, options, verdict.stage, a=a, b=b)
    adopt_solution(verdict, a, b, code)
    _check_matrix(verdict, a, rcond)
    return [x]


def _with_rcond(operation: Operation[_Options], definition: Any) -> Operation[_Options]:
    return replace(
        operation,
        name=f"checked_{operation.name}",
        operands=(*operation.operands, Field("rcond", "", "real")),
        cause_beyond_pivots="the reciprocal condition number of the matrix is below rcond",
        definition=definition,
        second_pass=None,
    )


CHECKED_INV, CHECKED_SOLVE = _with_rcond(INV, _checked_inv), _with_rcond(SOLVE, _checked_solve)


def _checks(problem: Problem) -> bool:
    return bool(problem.options["checks"])


def _check_product(verdict: Verdict, options: SolveOptions, product: Any, rcond: Any) -> None:
    """Factors fail where the matrix that they multiply to would."""
    if rcond is None:
        report_ill(verdict, product, is_singular(product, options["is_single"]))
    else:
        _check_matrix(verdict, product, rcond)


class LuSolveOptions(SolveOptions):
    #: 0, 1 or 2, as in SciPy.
    trans: int


def _checked_lu_solve(
    verdict: Verdict, options: LuSolveOptions, lu: Any, piv: Any, b: Any, rcond: Any = None
) -> list[Any]:
    x, code = call(LU_SOLVE, {**options, **UNCHECKED}, lu=lu, piv=piv, b=b)
    adopt_solution(verdict, lu, b, code)
    lower, upper, _ = call(LU_UNPACK, {"permute_l": True, "p_indices": False}, lu=lu, piv=piv)
    product = lower @ upper
    _check_product(verdict, options, product.T if options["trans"] else product, rcond)
    return [x]


LU_SOLVE = Operation[LuSolveOptions](
    "lu_solve",
    (Field("lu", "nn"), Field("piv", "n", "index", roles="k", holds_pivots=True), RIGHT_SIDE),
    (SOLUTION,),
    ZERO_PIVOT,
    shape_errors=VALUE_ERRORS,
    cause_beyond_pivots=NEARLY_SINGULAR,
    has_two_passes=_checks,
    second_pass=_checked_lu_solve,
)
CHECKED_LU_SOLVE = _with_rcond(LU_SOLVE, _checked_lu_solve)


@public
def lu_solve(
    lu_and_piv: tuple[ArrayLike, ArrayLike],
    b: ArrayLike,
    trans: Transposition = 0,
    *,
    vector: bool = False,
    rcond: ArrayLike = None,
    **keywords: Unpack[Keywords],
) -> Any:
    """Solve ``a @ x = b`` for each matrix, given the factors from `lu_factor`.

    Parameters
    ----------
    lu_and_piv : ((..., n, n) array_like, (..., n) array_like of int)
    b : (..., n, r) or (n,) array_like
        Right-hand sides. As in NumPy 2, only a one-dimensional ``b`` is a vector.
    trans : {0, 1, 2, "N", "T", "C"}
        Solve with ``a`` itself, its transpose or its conjugate transpose.
    vector : bool
        Read ``b`` as a stack of vectors, along its last axis.
    rcond : (...) array_like, optional
        As in `solve`. It applies to the matrix of the system, not to its factors. With 0, a matrix
        fails only if a pivot is exactly zero.

    Returns
    -------
    x : (..., n, r) dask array
        If ``b`` holds vectors, the shape is ``(..., n)``.

    Notes
    -----
    A matrix fails if it is singular to working precision, as in `solve`. The info code is the
    number of the first zero pivot, counted from 1, or ``n + 1`` if no pivot is exactly zero.

    A pivot index outside ``range(n)`` raises `ValueError` when it is computed.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> factors = dl.lu_factor([[1.0, 3.0], [2.0, 4.0]])
    >>> dl.lu_solve(factors, [4.0, 6.0]).compute()
    array([1., 1.])
    """
    lu, piv = pair("lu_solve", "(lu, piv)", lu_and_piv)
    operands, checking = _matrix_and_rcond(lu, rcond, "lu")
    options = LuSolveOptions(**checking, trans=look_up("lu_solve", "trans", trans, _TRANSPOSITIONS))
    operation = CHECKED_LU_SOLVE if "rcond" in operands else LU_SOLVE
    return solver_call(operation, {**operands, "piv": piv}, b, vector, options, Policy(**keywords))


class ChoSolveOptions(SolveOptions):
    lower: bool


def _substitutions(options: ChoSolveOptions) -> SubstituteOptions:
    return {**options, "unit_diagonal": False, "passes": (0, 2) if options["lower"] else (2, 0)}


def _cho_solve(verdict: Verdict, options: ChoSolveOptions, c: Any, b: Any) -> list[Any]:
    return verdict.delegate(SUBSTITUTE, _substitutions(options), a=c, b=b)


def _checked_cho_solve(
    verdict: Verdict, options: ChoSolveOptions, c: Any, b: Any, rcond: Any = None
) -> list[Any]:
    x, code = call(SUBSTITUTE, _substitutions(options), a=c, b=b)
    upper = np.triu(adjoint(c) if options["lower"] else c)
    adopt_solution(verdict, upper, b, code)
    # The squares must stay in range. The default rule goes by no units, so each column has its own.
    upper = ldexp(upper, -unit_exponent(largest_part(upper, axis=0 if rcond is None else None)))
    _check_product(verdict, options, adjoint(upper) @ upper, rcond)
    return [x]


CHO_SOLVE = Operation[ChoSolveOptions](
    "cho_solve",
    (Field("c", "nn"), RIGHT_SIDE),
    (SOLUTION,),
    ZERO_PIVOT,
    _cho_solve,
    shape_errors=VALUE_ERRORS,
    cause_beyond_pivots=NEARLY_SINGULAR,
    has_two_passes=_checks,
    second_pass=_checked_cho_solve,
)
CHECKED_CHO_SOLVE = _with_rcond(CHO_SOLVE, _checked_cho_solve)


@public
def cho_solve(
    c_and_lower: tuple[ArrayLike, bool],
    b: ArrayLike,
    *,
    vector: bool = False,
    rcond: ArrayLike = None,
    **keywords: Unpack[Keywords],
) -> Any:
    """Solve ``a @ x = b`` for each matrix, given its factor from `cho_factor` or `cholesky`.

    Parameters
    ----------
    c_and_lower : ((..., n, n) array_like, bool)
        The factors, and whether they are lower triangular. Only that triangle is read.
    b : (..., n, r) or (n,) array_like
        Right-hand sides. As in NumPy 2, only a one-dimensional ``b`` is a vector.
    vector : bool
        Read ``b`` as a stack of vectors, along its last axis.
    rcond : (...) array_like, optional
        As in `solve`. It applies to ``a``, not to its factor. With 0, a matrix fails only if the
        factor has a zero on its diagonal.

    Returns
    -------
    x : (..., n, r) dask array
        If ``b`` holds vectors, the shape is ``(..., n)``.

    Notes
    -----
    A matrix fails if it is singular to working precision, as in `solve`. The info code is the
    position of the first zero on the factor's diagonal, counted from 1, or ``n + 1`` if there is no
    such zero.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> factor = dl.cholesky([[4.0, 2.0], [2.0, 5.0]])
    >>> dl.cho_solve((factor, True), [6.0, 7.0]).compute()
    array([1., 1.])
    """
    c, lower = pair("cho_solve", "(c, lower)", c_and_lower)
    # For a stack, SciPy's cho_factor repeats the flag for each matrix.
    if isinstance(lower, np.ndarray) and lower.dtype == bool and lower.all() >= lower.any():
        lower = lower.any()
    if not isinstance(lower, int | np.integer | np.bool_):
        raise TypeError(f"cho_solve: lower must be one bool for all matrices, not {lower!r}")
    operands, checking = _matrix_and_rcond(c, rcond, "c")
    options = ChoSolveOptions(**checking, lower=bool(lower))
    operation = CHECKED_CHO_SOLVE if "rcond" in operands else CHO_SOLVE
    return solver_call(operation, operands, b, vector, options, Policy(**keywords))


class StructureOptions(SolveOptions):
    structure: str
    lower: bool
    trans: bool


def _structured_solve(
    verdict: Verdict, options: StructureOptions, a: Any, b: Any, rcond: Any = None
) -> list[Any]:
    structure, stage = options["structure"], verdict.stage
    checking = SolveOptions(checks=options["checks"], is_single=options["is_single"])
    a = whole_matrix(a, structure, options["lower"])
    a = a.T if options["trans"] else a
    if structure == "positive definite":
        factor, failure = call(CHOLESKY, {"upper": False}, stage, a=a)
        verdict.adopt(failure)
        x, code = call(CHO_SOLVE, {**checking, "lower": True}, stage, c=factor, b=b)
    elif structure in TRIANGULAR:
        lower = (structure == "lower triangular") != options["trans"]
        x, code = call(
            SOLVE_TRIANGULAR, {"trans": 0, "lower": lower, "unit_diagonal": False}, a=a, b=b
        )
    else:
        x, code = call(SOLVE, checking, stage, a=a, b=b)
    adopt_solution(verdict, a, b, code)
    if rcond is not None:
        _check_matrix(verdict, a, rcond)
    return [x]


def _with_structure(name: str, cause: str) -> list[Operation[Any]]:
    """The operation without ``rcond``, and with it."""
    plain = replace(SOLVE, name=name, cause=cause, definition=_structured_solve, second_pass=None)
    return [plain, _with_rcond(plain, _structured_solve)]


_WITH_STRUCTURE = (
    _with_structure("structured_solve", ZERO_PIVOT),
    _with_structure("definite_solve", CHOLESKY.cause),
)


class TriangularOptions(TypedDict):
    trans: int
    lower: bool
    unit_diagonal: bool


def _solve_triangular(verdict: Verdict, options: TriangularOptions, a: Any, b: Any) -> list[Any]:
    lower, unit_diagonal, passes = options["lower"], options["unit_diagonal"], (options["trans"],)
    return verdict.delegate(
        SUBSTITUTE, {"lower": lower, "unit_diagonal": unit_diagonal, "passes": passes}, a=a, b=b
    )


SOLVE_TRIANGULAR = Operation[TriangularOptions](
    "solve_triangular",
    (SQUARE, RIGHT_SIDE),
    (SOLUTION,),
    SINGULAR,
    _solve_triangular,
    shape_errors=VALUE_ERRORS,
)


@public
def solve_triangular(
    a: ArrayLike,
    b: ArrayLike,
    trans: Transposition = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    *,
    vector: bool = False,
    **keywords: Unpack[Keywords],
) -> Any:
    """Solve ``a @ x = b`` for each triangular matrix, by substitution.

    Parameters
    ----------
    a : (..., n, n) array_like
    b : (..., n, r) or (n,) array_like
        Right-hand sides. As in NumPy 2, only a one-dimensional ``b`` is a vector.
    trans : {0, 1, 2, "N", "T", "C"}
        Solve with ``a`` itself, its transpose or its conjugate transpose.
    lower : bool
        Read the lower triangle instead of the upper one.
    unit_diagonal : bool
        Assume that the diagonal holds ones, and do not read it.
    vector : bool
        Read ``b`` as a stack of vectors, along its last axis.

    Returns
    -------
    x : (..., n, r) dask array
        If ``b`` holds vectors, the shape is ``(..., n)``.

    Notes
    -----
    A matrix fails only if a diagonal entry is exactly zero. The info code is the position of that
    entry, counted from 1.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.solve_triangular([[2.0, 1.0], [0.0, 4.0]], [4.0, 8.0]).compute()
    array([1., 2.])
    """
    options: TriangularOptions = {
        "trans": look_up("solve_triangular", "trans", trans, _TRANSPOSITIONS),
        "lower": bool(lower),
        "unit_diagonal": bool(unit_diagonal),
    }
    return solver_call(SOLVE_TRIANGULAR, {"a": a}, b, vector, options, Policy(**keywords))


def solver_call(
    operation: Operation[_Options],
    operands: dict[str, ArrayLike],
    b: ArrayLike,
    vector: bool,
    options: _Options,
    policy: Policy,
) -> Call:
    b = as_array(b)
    unit_axes = "r" if vector or b.ndim == 1 else ""
    return Call(operation, {**operands, "b": b}, options, policy, unit_axes=unit_axes)
