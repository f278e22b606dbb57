"""The primitives that only definitions call. They scale by powers of two, and give the exponent."""

from __future__ import annotations

from typing import NotRequired, TypedDict

from dasklinalg._ir.operations import Field, Operation
from dasklinalg._linalg.operations.fields import (
    NO_SVD,
    RECTANGULAR,
    RIGHT_SIDE,
    SINGULAR,
    SINGULAR_VALUES,
    SOLUTION,
    SQUARE,
)

_EXPONENT = Field("exponent", "", "real")


class ScaledSvdOptions(TypedDict):
    hermitian: bool
    vectors: bool


#: ``a = 2**exponent * U @ diag(S) @ Vh``, with any signs. For a failed matrix, all is undefined.
SCALED_SVD = Operation[ScaledSvdOptions](
    "scaled_svd",
    (RECTANGULAR,),
    lambda options: (
        (Field("U", "mk"), SINGULAR_VALUES, Field("Vh", "kn"), _EXPONENT)
        if options["vectors"]
        else (SINGULAR_VALUES, _EXPONENT)
    ),
    NO_SVD,
)


class SubstituteOptions(TypedDict):
    lower: bool
    unit_diagonal: bool
    #: One substitution after the other: with the triangle (0), its transpose (1) or adjoint (2).
    passes: tuple[int, ...]
    #: Those of `SolveOptions`, for a Cholesky factor whose small pivots a first pass is to doubt.
    checks: NotRequired[bool]
    is_single: NotRequired[bool]


SUBSTITUTE = Operation[SubstituteOptions]("substitute", (SQUARE, RIGHT_SIDE), (SOLUTION,), SINGULAR)


class ScaledQrOptions(TypedDict):
    #: Whether ``vectors`` must be Q itself. If not, only `PROJECT` can read them and ``tau``.
    forms_q: bool


_Q = Field("vectors", "mn"), Field("tau", "n")

#: ``a = 2**exponent * Q @ upper`` for a tall ``a``. For a failed matrix, all is undefined.
SCALED_QR = Operation[ScaledQrOptions](
    "scaled_qr", (RECTANGULAR,), (*_Q, Field("upper", "nn"), _EXPONENT)
)


class ProjectOptions(TypedDict):
    #: Whether Q is given. If not, it is the identity.
    has_q: bool


#: Zeroes the rows of ``b`` where ``gaps`` is not 0, takes ``offsets * centres`` from the rest and
#: multiplies them by ``factors``; all three are optional. Column by column, ``Q.H @ b`` is then
#: ``2**exponent * reached``, and ``2**residual_exponent * residuals`` is the sum of squares of what
#: Q does not reach. Both are NaN for a column that is not finite, which gives no code.
#:
#: A real column lies in a range of width ``spreads``, whose point nearest to zero is its offset.
#: Taking that off makes no entry larger, and is exact where the entries are close together.
#:
#: It is one primitive so that many right sides of one matrix can go in panels.
PROJECT = Operation[ProjectOptions](
    "project",
    (
        Field("b", "mr"),
        *_Q,
        Field("gaps", "m", "real"),
        Field("factors", "m", "real"),
        Field("centres", "r", "real"),
    ),
    lambda options: (
        Field("reached", "nr" if options["has_q"] else "mr"),
        *(
            Field(name, "r", "real")
            for name in ("exponent", "residuals", "residual_exponent", "offsets", "spreads")
        ),
    ),
    trivial_if_empty="m",
)
