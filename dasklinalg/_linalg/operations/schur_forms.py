"""The Schur form as definitions use it: its primitives, and the triangular form of any matrix.

A real matrix takes the real iteration, which is the cheaper by far, and then a complex rotation for
each of its blocks. So whatever is built on the form is written for triangles alone.
"""

from __future__ import annotations

from typing import Any, TypedDict

import numpy as np

from dasklinalg._frontend.tracers.arranging import adjoint, identity
from dasklinalg._frontend.tracers.calls import call
from dasklinalg._frontend.tracers.constants import constant, positions
from dasklinalg._frontend.tracers.elementwise import exponent_of, from_parts, ldexp
from dasklinalg._frontend.tracers.loops import iterate
from dasklinalg._frontend.tracers.reductions import largest_part
from dasklinalg._ir.operations import Field, NoOptions, Operation
from dasklinalg._linalg.operations.fields import NO_EIG, SQUARE

_FORM = Field("t", "nn"), Field("z", "nn")

#: ``a = z @ t @ z.H``, as LAPACK's gees gives it without sorting.
SCHUR_FORM = Operation[NoOptions]("schur_form", (SQUARE,), _FORM, NO_EIG)
#: The eigenvalues at the places where ``chosen`` is 1, and not 0, come first, as after trsen.
REORDER_SCHUR = Operation[NoOptions](
    "reorder_schur", (*_FORM, Field("chosen", "n", "real")), _FORM, "blocks could not be swapped"
)
#: ``r @ x + x @ s = c`` for upper triangles. It gives no codes, but Inf or NaN for a zero pivot.
TRIANGULAR_SYLVESTER = Operation[NoOptions](
    "triangular_sylvester",
    (Field("r", "mm"), Field("s", "nn"), Field("c", "mn")),
    (Field("x", "mn"),),
)
#: The principal square root of a complex upper triangle. It gives no codes, and takes a zero pivot
#: for 1, which is right where the zero eigenvalues share a block of zeros.
TRIANGULAR_ROOT = Operation[NoOptions]("triangular_root", (Field("t", "nn"),), (Field("u", "nn"),))

#: Any scaling is a similarity, so stopping early costs at most some accuracy.
_MOST_BALANCING_STEPS = 100
#: In eps, how far the entries of a computed matrix may be off.
_ENTRY_ERROR = 4


class PrecisionOptions(TypedDict):
    #: Whether the matrices were given in single precision, and are known no better in double.
    is_single: bool


def triangular_sylvester(r: Any, s: Any, c: Any) -> Any:
    return call(TRIANGULAR_SYLVESTER, {}, r=r, s=s, c=c)[0]


def triangular_root(t: Any) -> Any:
    return call(TRIANGULAR_ROOT, {}, t=t)[0]


def reordered(t: Any, z: Any, chosen: Any) -> list[Any]:
    """``t``, ``z`` and the code. Only the blocks of a real form can fail to swap."""
    return call(REORDER_SCHUR, {}, t=t, z=z, chosen=chosen)


def with_diagonal(x: Any, diagonal: Any) -> Any:
    return np.where(identity(len(x), len(x), bool), diagonal, x)


def _by_block(values: Any, first: Any, second: Any) -> Any:
    """From a value for each two neighbouring places to one for each place, by two factors."""
    zero = np.zeros_like(values[:1])
    return np.concatenate([values, zero]) * first + np.concatenate([zero, values]) * second


def eigenvalues_of(t: Any) -> Any:
    """Of a Schur form, in their places."""
    if t.dtype.kind == "c" or len(t) == 1:
        return t.diagonal().astype(np.result_type(t.dtype, np.complex64))
    imaginary = np.sqrt(abs(t.diagonal(1))) * np.sqrt(abs(t.diagonal(-1)))
    return from_parts(t.diagonal(), _by_block(imaginary, 1, -1))


def _triangularized(t: Any, z: Any) -> tuple[Any, Any]:
    """The complex Schur form, from a real one.

    The block ``[[a, b], [c, a]]`` has the eigenvectors of ``[[cosine, i sine], [i sine, cosine]]``,
    whose squares are in the ratio of b to c. Blocks do not overlap, so all are rotated at once.
    """
    n, values = len(t), eigenvalues_of(t)
    if n == 1:
        return values[None], z.astype(values.dtype)
    b, c = t.diagonal(1), t.diagonal(-1)
    is_block, length = c != 0, np.hypot(np.sqrt(abs(b)), np.sqrt(abs(c)))
    sine = np.where(is_block, np.copysign(np.sqrt(abs(c)) / length, b), 0)
    cosine = _by_block(np.where(is_block, np.sqrt(abs(b)) / length, 0), 1, 1)
    cosine = np.where(_by_block(abs(c), 1, 1) == 0, 1, cosine)

    def mixed(x: Any) -> Any:
        """Each column of a block gets the other one, times the sine."""
        after = np.concatenate([x[:, 1:], x[:, :1]], axis=1)
        before = np.concatenate([x[:, -1:], x[:, :-1]], axis=1)
        return after * _by_block(sine, 1, 0) + before * _by_block(sine, 0, 1)

    real, imaginary = t * cosine, mixed(t)
    rotated = from_parts(
        real * cosine[:, None] + mixed(imaginary.T).T,
        imaginary * cosine[:, None] - mixed(real.T).T,
    )
    is_above = positions(n)[:, None] < positions(n)
    return with_diagonal(np.where(is_above, rotated, 0), values), from_parts(z * cosine, mixed(z))


def triangular_form(a: Any) -> tuple[Any, Any, Any]:
    """The complex ``t`` and ``z`` of ``a = z @ t @ z.H``, and the code."""
    t, z, code = call(SCHUR_FORM, {}, a=a)
    return (t, z, code) if a.dtype.kind == "c" else (*_triangularized(t, z), code)


def transformed_back(left: Any, x: Any, right: Any, dtype: np.dtype[Any]) -> Any:
    """``left @ x @ right.H``, or only its real part."""
    half = left @ x
    if dtype.kind == "c":
        return half @ adjoint(right)
    return half.real @ right.real.T + half.imag @ right.imag.T


def balanced(a: Any) -> tuple[Any, Any]:
    """``inv(D) @ a @ D``, whose rows have about the norms of its columns, and the exponents of D.

    It is Osborne's iteration, with half steps, since all rows take theirs at once.
    """

    def step(sizes: Any, exponents: Any) -> list[Any]:
        rows, columns = sizes.max(axis=1), sizes.max(axis=0)
        change = np.trunc((exponent_of(rows) - exponent_of(columns)) / 4)
        change = np.where((rows > 0) & (columns > 0), change, 0)
        return [(change != 0).any(), ldexp(sizes, change - change[:, None]), exponents + change]

    _, exponents = iterate(_MOST_BALANCING_STEPS, step, [abs(a), np.zeros_like(a[0].real)])
    return ldexp(a, exponents - exponents[:, None]), exponents


def excess_exponent(largest: Any) -> Any:
    """An even exponent to take off a matrix whose eigenvalues might overflow or be subnormal.

    It is no larger than that needs, which keeps the small entries of a huge matrix.
    """
    limit, exponent = int(np.finfo(largest.dtype).maxexp) * 3 // 4, exponent_of(largest)
    return np.trunc((exponent - np.clip(exponent, -limit, limit)) / 2) * 2


def eigenvalue_rounding(a: Any, t: Any, z: Any, given_eps: float) -> Any:
    """How far rounding errors move each eigenvalue of ``a``, if that is well conditioned.

    A tiny one is well determined if its Schur vector lies where the matrix is tiny, and one that
    was read off the diagonal is exact. Where the iteration has lost such a one, its Rayleigh
    quotient shows that.
    """
    sizes, of_iteration = abs(z), 2 * len(a) * float(np.finfo(a.dtype).eps)
    scales = np.minimum((sizes * (abs(a) @ sizes)).sum(axis=0), largest_part(t))
    eps = constant(_ENTRY_ERROR * given_eps + of_iteration, sizes.dtype)
    lost = abs((z.conj() * (a @ z)).sum(axis=0) - t.diagonal())
    return np.where((sizes > 0).sum(axis=0) > 1, scales * eps + 2 * lost, 0)
