"""One record per operation: its operands, its outputs and what a positive info code means.

Core shapes are written as strings with one letter per axis. Equal letters have equal lengths,
and ``k`` is ``min(m, n)``. Records never see batch axes, and values never decide a shape or a
dtype. The comment above each record is what every back end owes for it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

#: How a dtype follows from the working dtype of the call. ``index`` is int32, ``count`` int64.
Kind = Literal["working", "real", "complex", "index", "count"]
Options = Mapping[str, Any]


@dataclass(frozen=True)
class Field:
    """An operand or an output. Only ``working`` operands decide the working dtype."""

    name: str
    axes: str
    kind: Kind = "working"


@dataclass(frozen=True)
class Operation:
    name: str
    #: Every operand that a call may give; some are optional.
    operands: tuple[Field, ...]
    outputs: Callable[[Options], tuple[Field, ...]]
    #: Why a matrix with a positive info code failed. ``{info}`` stands for the code.
    cause: str = ""
    #: Whether the outputs are valid despite a positive code, which then names a zero pivot.
    allows_singular: Callable[[Options], bool] = lambda options: False
    #: Whether non-finite input raises, because no output can hold the NaN that would show it.
    raises_on_non_finite: bool = False
    #: If back ends may answer `NEEDS_DOUBLE`, the options with which such a matrix is redone.
    options_in_double: Callable[[Options], Options] | None = None


OPERATIONS: dict[str, Operation] = {}


def _declare(
    name: str,
    operands: tuple[Field, ...],
    outputs: tuple[Field, ...] | Callable[[Options], tuple[Field, ...]],
    cause: str = "",
    **policy: Any,
) -> None:
    rule = outputs if callable(outputs) else lambda options: outputs
    OPERATIONS[name] = Operation(name, operands, rule, cause, **policy)


def _always(options: Options) -> bool:
    return True


_RECTANGULAR = Field("a", "mn")
_SQUARE = Field("a", "nn")
_RIGHT_SIDE = Field("b", "nr")
_SOLUTION = Field("x", "nr")
_SINGULAR_VALUES = Field("S", "k", "real")
_EIGENVALUES = Field("eigenvalues", "n", "real")
_RTOL = Field("rtol", "", "real")

_SINGULAR = "the matrix is singular (pivot {info} is zero)"
_NO_SVD = "the SVD did not converge"
_NO_EIGH = "leading minor {info} of b is not positive definite, or the iteration did not converge"
_NO_EIG = "the eigenvalue iteration did not converge"


def _svd_outputs(options: Options) -> tuple[Field, ...]:
    u, vh = ("mm", "nn") if options["full_matrices"] else ("mk", "kn")
    return Field("U", u), _SINGULAR_VALUES, Field("Vh", vh)


# Options: full_matrices, hermitian. Wherever ``hermitian`` is an option, it means that only the
# lower triangle is read. The rows of Vh beyond k are canonical on their own.
_declare("svd", (_RECTANGULAR,), _svd_outputs, _NO_SVD)

# Options: hermitian.
_declare("svdvals", (_RECTANGULAR,), (_SINGULAR_VALUES,), _NO_SVD)

# The full factors have p = m and q = n, the thin ones p = q = k. Cotangents are optional. The
# phase of a complex pair is taken as fixed by the entry of U that makes it canonical. Code j:
# pair j has a nonzero cotangent in dU or dVh and shares its singular value with another pair,
# or has singular value zero while its phase or its part outside the thin factors matters, or
# lies beyond k. Values within ``eps * max(m, n) * S[0]`` count as equal.
_declare(
    "svd_vjp",
    (
        Field("U", "mp"),
        _SINGULAR_VALUES,
        Field("Vh", "qn"),
        Field("dU", "mp"),
        Field("dS", "k", "real"),
        Field("dVh", "qn"),
    ),
    (Field("gradient", "mn"),),
    "the gradient is undefined, because singular vector {info} has a cotangent but is not unique",
)

# Options: pivot.
_declare(
    "lu_factor",
    (_RECTANGULAR,),
    (Field("lu", "mn"), Field("piv", "k", "index")),
    "pivot {info} is zero, and pivoting is off",
    allows_singular=lambda options: options["pivot"],
)


def _lu_outputs(options: Options) -> tuple[Field, ...]:
    lower, upper = Field("L", "mk"), Field("U", "kn")
    if options["permute_l"]:
        return Field("PL", "mk"), upper
    permutation = Field("P", "m", "index") if options["p_indices"] else Field("P", "mm", "real")
    return permutation, lower, upper


# Options of both: permute_l, p_indices. With indices, ``a = L[P] @ U``.
_declare("lu", (_RECTANGULAR,), _lu_outputs, allows_singular=_always)
_declare("lu_unpack", (Field("lu", "mn"), Field("piv", "k", "index")), _lu_outputs)

# Options: upper. Wherever a matrix is Hermitian, the imaginary part of its diagonal is not read.
_declare(
    "cholesky",
    (_SQUARE,),
    (Field("factor", "nn"),),
    "the matrix is not positive definite (leading minor {info})",
)

_declare("det", (_SQUARE,), (Field("det", ""),), allows_singular=_always)
_declare(
    "slogdet",
    (_SQUARE,),
    (Field("sign", ""), Field("logabsdet", "", "real")),
    allows_singular=_always,
)

# Options: hermitian. Both tolerances are always given. One that is NaN counts as non-finite
# input, here and in pinv; one that is infinite does not.
_declare(
    "matrix_rank",
    (_RECTANGULAR, Field("tol", "", "real"), _RTOL),
    (Field("rank", "", "count"),),
    _NO_SVD,
    raises_on_non_finite=True,
)

_declare("solve", (_SQUARE, _RIGHT_SIDE), (_SOLUTION,), _SINGULAR)
_declare("inv", (_SQUARE,), (Field("inverse", "nn"),), _SINGULAR)

# Options: trans (0, 1 or 2).
_declare(
    "lu_solve",
    (Field("lu", "nn"), Field("piv", "n", "index"), _RIGHT_SIDE),
    (_SOLUTION,),
    _SINGULAR,
)

# Options: lower.
_declare("cho_solve", (Field("c", "nn"), _RIGHT_SIDE), (_SOLUTION,), _SINGULAR)

# Options: trans (0, 1 or 2), lower, unit_diagonal.
_declare("solve_triangular", (_SQUARE, _RIGHT_SIDE), (_SOLUTION,), _SINGULAR)


def _lstsq_in_double(options: Options) -> Options:
    if options["cutoff"] == "given":
        return options
    # The mantissa of a double has 29 bits more.
    return {**options, "cutoff": "single", "rcond": options["rcond"] * 2.0**-29}


# Options: rcond (a float), cutoff (see `_backends.cutoffs`), omit. Weights are optional. Residuals
# are the weighted sums of squares, whatever the rank. Beyond the number of rows that are kept and
# have a positive weight, singular values are zero; if m > 0 and there is no such row, the code is
# NON_FINITE but the rank is 0.
_declare(
    "lstsq",
    (_RECTANGULAR, Field("b", "mr"), Field("weights", "m", "real")),
    (
        _SOLUTION,
        Field("residuals", "r", "real"),
        Field("rank", "", "count"),
        Field("s", "k", "real"),
    ),
    "weight {info} (counted from 1) is negative, or the SVD did not converge",
    options_in_double=_lstsq_in_double,
)

_QR_OUTPUTS = {
    "reduced": (Field("Q", "mk"), Field("R", "kn")),
    "complete": (Field("Q", "mm"), Field("R", "mn")),
    "r": (Field("R", "kn"),),
}

# Options: mode.
_declare("qr", (_RECTANGULAR,), lambda options: _QR_OUTPUTS[options["mode"]])

# Options of both: lower, for a and b alike. b is optional; eigenvectors have unit b-norm.
_declare("eigh", (_SQUARE, Field("b", "nn")), (_EIGENVALUES, Field("eigenvectors", "nn")), _NO_EIGH)
_declare("eigvalsh", (_SQUARE, Field("b", "nn")), (_EIGENVALUES,), _NO_EIGH)

_declare(
    "eig",
    (_SQUARE,),
    (Field("eigenvalues", "n", "complex"), Field("eigenvectors", "nn", "complex")),
    _NO_EIG,
)
_declare("eigvals", (_SQUARE,), (Field("eigenvalues", "n", "complex"),), _NO_EIG)

# Options: hermitian. rtol is always given.
_declare("pinv", (_RECTANGULAR, _RTOL), (Field("pinv", "nm"),), _NO_SVD)

# Options: p (2 or -2 by the SVD; "fro", "nuc", 1, -1, inf or -inf by the inverse, for square
# matrices). Where NumPy gives inf for a singular matrix, so does this.
_declare(
    "cond",
    (_RECTANGULAR,),
    (Field("cond", "", "real"),),
    _NO_SVD,
    allows_singular=lambda options: options["p"] not in (2, -2),
)

# Options: ord, with the same values as p.
_declare("matrix_norm", (_RECTANGULAR,), (Field("norm", "", "real"),), _NO_SVD)

# Options: exponent, any integer.
_declare("matrix_power", (_SQUARE,), (Field("power", "nn"),), _SINGULAR)

_declare("matmul", (_RECTANGULAR, _RIGHT_SIDE), (Field("product", "mr"),))
