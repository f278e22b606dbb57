"""The principal square root and logarithm of a general matrix, from its triangular Schur form.

See Higham, Functions of Matrices, 6.2 and 11.5. The first pass leaves a matrix to the second if an
eigenvalue is near zero or the negative axis, or if its root is much larger than it should be. That
pass balances it, and decides what rounding errors have hidden.
"""

from __future__ import annotations

import math
from typing import Any, Unpack

import numpy as np

from dasklinalg._api.call import Call, Policy
from dasklinalg._api.common import ArrayLike, Keywords, public
from dasklinalg._common.dtypes import given_epsilon, is_single
from dasklinalg._frontend.tracers.arranging import identity
from dasklinalg._frontend.tracers.calls import call
from dasklinalg._frontend.tracers.constants import constant, literal, positions
from dasklinalg._frontend.tracers.elementwise import (
    from_parts,
    ldexp,
    squared_magnitude,
    times_real,
)
from dasklinalg._frontend.tracers.failure import Verdict
from dasklinalg._frontend.tracers.loops import for_each, iterate
from dasklinalg._frontend.tracers.reductions import largest_part
from dasklinalg._inputs.forms import as_array
from dasklinalg._ir.operations import OPERATIONS, VALUE_ERRORS, Field, Operation, always
from dasklinalg._linalg.operations.conditioning import UNCHECKED
from dasklinalg._linalg.operations.factors import SUBSTITUTE
from dasklinalg._linalg.operations.fields import SQUARE
from dasklinalg._linalg.operations.schur_forms import (
    PrecisionOptions,
    balanced,
    eigenvalue_rounding,
    excess_exponent,
    reordered,
    transformed_back,
    triangular_form,
    triangular_root,
    with_diagonal,
)

#: The info codes.
_NOT_REAL, _NO_ANSWER = 1, 2

#: Within this distance of the identity, the Padé approximants of these degrees, for 32 and 64 bits,
#: give the logarithm to the unit roundoff.
_PADE_RADIUS = 0.25
_PADE_DEGREES = {32: 4, 64: 7}
#: Each root about halves the distance, so this many bring any finite triangle near enough.
_MOST_ROOTS = 1100


def _largest_first(a: Any) -> Any:
    """The permutation that sorts the diagonal. Only so does a graded matrix keep its small
    eigenvalues through the iteration."""
    sizes, places = abs(a.diagonal()), positions(len(a))
    is_before = (sizes > sizes[:, None]) | (sizes == sizes[:, None]) & (places < places[:, None])
    return (is_before.sum(axis=1)[:, None] == places).astype(sizes.dtype)


def _is_singular(a: Any, given_eps: float) -> Any:
    """Whether rounding errors in the entries outweigh the determinant. No units change that."""
    eps = 8 * given_eps + 4 * len(a) * float(np.finfo(a.dtype).eps)
    effects = a.T * call(OPERATIONS["inv"], UNCHECKED, a=a)[0]
    return ~(squared_magnitude(effects).sum() < constant(eps**-2, a.real.dtype))


class _Form:
    """``a = 2**exponent * D @ z @ t @ z.H @ inv(D)``, and the rules by which it fails."""

    def __init__(self, verdict: Verdict, options: PrecisionOptions, a: Any, shift: Any = 0) -> None:
        """A ``shift`` of 1 keeps the digits of a matrix near the identity, in ``unshifted``."""
        self._verdict, self.is_careful = verdict, verdict.stage != "first"
        self.eps, self.is_real = given_epsilon(options["is_single"]), a.dtype.kind != "c"
        self.exponent = excess_exponent(verdict.screen(a))
        a = times_real(a, ldexp(literal(1, self.exponent.dtype), -self.exponent))
        if self.is_careful:
            a, self._scales = balanced(a)
            order = _largest_first(a)
            a = order.T @ a @ order
        self._dtype, shifted = a.dtype, with_diagonal(a, a.diagonal() - shift)
        self.unshifted, self.z, code = triangular_form(shifted)
        self.fail(code != 0, _NO_ANSWER)
        values, self.largest = self.unshifted.diagonal() + shift, largest_part(self.unshifted)
        if self.is_careful:
            self.is_singular = _is_singular(a, self.eps)
            self.rounding = eigenvalue_rounding(shifted, self.unshifted, self.z, self.eps)
            self.z = order @ self.z
            # Rounding errors must not choose the side of the branch cut.
            is_on_cut = (values.real < 0) & (abs(values.imag) <= self.rounding)
            values = np.where(is_on_cut, values.real, values)
        else:
            small, height = self.largest * self.eps**0.5, abs(values.imag)
            is_near_cut = (values.real < 0) & (height > 0) & (height <= small)
            verdict.doubt((is_near_cut | (np.maximum(abs(values.real), height) <= small)).any())
        self.values, self.is_negative = values, (values.real < 0) & (values.imag == 0)
        self.t = with_diagonal(self.unshifted, values)

    def fail(self, mask: Any, code: int) -> None:
        self._verdict.report(np.where(mask, code, 0))

    def result(self, u: Any, growth: Any) -> Any:
        """The function of ``a`` from that of ``t``. ``growth`` is that of its roots."""
        verdict, x = self._verdict, transformed_back(self.z, u, self.z, self._dtype)
        if not self.is_careful:
            verdict.doubt(~(growth <= self.eps**-0.25) | ~np.isfinite(largest_part(x)))
            self.fail(self.is_negative.any() & self.is_real, _NOT_REAL)
            return x
        # Rounding splits a Jordan block at zero, or on the cut, into eigenvalues that have a root.
        self.fail(self.is_singular & (growth > self.eps ** (-1 / 3)), _NO_ANSWER)
        self.fail(self.is_negative.any() & self.is_real, _NOT_REAL)
        self.fail((self.rounding > 0).any() & (growth > self.eps ** (-2 / 3)), _NO_ANSWER)
        x = ldexp(x, self._scales[:, None] - self._scales)
        self.fail(~np.isfinite(largest_part(x)), _NO_ANSWER)
        return x


def _growth(root: Any, largest: Any) -> Any:
    """The factor by which a root's rounding errors are too large for its square."""
    size = largest_part(root)
    return np.where(size == 0, 0, size / largest * size)


def _set_zeros_apart(form: _Form) -> None:
    """Move the eigenvalues that are zero but for rounding to a last block, which must be zero."""
    n, sizes, most_dropped = len(form.t), abs(form.values), form.largest * form.eps ** (2 / 3)
    is_zero = sizes <= form.rounding
    if form.is_real:
        # The zero eigenvalues of a product of covariances are off by far more than its entries.
        usual = form.largest * constant((8 + 2 * n) * form.eps, sizes.dtype)
        is_zero |= form.is_negative & (sizes <= np.where(form.is_singular, most_dropped, usual))
        form.is_negative = form.is_negative & ~is_zero
    t, form.z, _ = reordered(form.t, form.z, ~is_zero)
    is_last = (positions(n) >= (~is_zero).sum())[:, None]
    beside_diagonal = with_diagonal(np.where(is_last, t, 0), 0)
    form.fail(largest_part(beside_diagonal) > most_dropped, _NO_ANSWER)
    form.t = np.where(is_last, 0, t)


def _sqrtm(verdict: Verdict, options: PrecisionOptions, a: Any) -> list[Any]:
    form = _Form(verdict, options, a)
    if form.is_careful:
        _set_zeros_apart(form)
    u = triangular_root(form.t)
    root = form.result(u, _growth(u, form.largest))
    return [times_real(root, ldexp(literal(1, form.exponent.dtype), form.exponent / 2))]


def _is_far_from_identity(x: Any) -> Any:
    return squared_magnitude(with_diagonal(x, x.diagonal() - 1)).sum() > _PADE_RADIUS**2


def _pade(r: Any) -> Any:
    """``log(I + r)`` of a small triangle, by Gauss's rule for the integral of ``r / (I + x r)``."""
    real = r.real.dtype
    nodes, weights = np.polynomial.legendre.leggauss(_PADE_DEGREES[np.finfo(real).bits])
    nodes, weights = constant((nodes + 1) / 2, real), constant(weights / 2, real)
    options = {"lower": False, "unit_diagonal": False, "passes": (0,)}

    def add_term(i: Any, total: Any) -> list[Any]:
        divisor = times_real(r, nodes[i]) + identity(len(r), len(r), real)
        return [total + times_real(call(SUBSTITUTE, options, a=divisor, b=r)[0], weights[i])]

    return for_each(len(nodes), add_term, [np.zeros_like(r)])[0]


def _logm(verdict: Verdict, options: PrecisionOptions, a: Any) -> list[Any]:
    """Inverse scaling and squaring: ``log(t)`` is twice the logarithm of its root."""
    is_far = _is_far_from_identity(a)
    form = _Form(verdict, options, a, (~is_far).astype(a.real.dtype))
    has_zero, zero = (form.values == 0).any(), np.zeros_like(form.largest)
    if form.is_careful:
        form.fail(form.is_singular | (abs(form.values) <= form.rounding).any(), _NO_ANSWER)

    def take_root(t: Any, count: Any, growth: Any) -> list[Any]:
        u = triangular_root(t)
        growth = np.maximum(growth, _growth(u, largest_part(t)))
        return [_is_far_from_identity(u) & np.isfinite(growth), u, count + 1, growth]

    u, count, growth = iterate(_MOST_ROOTS, take_root, [form.t, zero, zero], is_far & ~has_zero)
    rest = np.where(is_far, with_diagonal(u, u.diagonal() - 1), form.unshifted)
    log = times_real(_pade(rest), ldexp(zero + 1, count))
    # The roots have cancelled most digits of the diagonal.
    sizes, angles = np.log(abs(form.values)), np.arctan2(form.values.imag + 0.0, form.values.real)
    exact = from_parts(sizes + form.exponent * math.log(2), angles)
    return [form.result(with_diagonal(log, np.where(is_far, exact, log.diagonal())), growth)]


def _operation(name: str, output: str, definition: Any, reason: str) -> Operation[PrecisionOptions]:
    return Operation(
        name,
        (SQUARE,),
        (Field(output, "nn"),),
        f"an eigenvalue is negative, so the {output} is not real; pass a complex matrix",
        definition,
        has_two_passes=always,
        shape_errors=VALUE_ERRORS,
        cause_beyond_pivots=(
            f"the matrix has no {output} to working precision, as {reason}, or the eigenvalue "
            "iteration did not converge"
        ),
        places=lambda problem: 1,
    )


SQRTM = _operation("sqrtm", "root", _sqrtm, "a zero or negative eigenvalue is defective")
LOGM = _operation("logm", "logarithm", _logm, "an eigenvalue is zero, or negative and defective")


@public
def sqrtm(a: ArrayLike, **keywords: Unpack[Keywords]) -> Any:
    """Principal square root of each matrix.

    Parameters
    ----------
    a : (..., n, n) array_like

    Returns
    -------
    root : (..., n, n) dask array
        The matrix with ``root @ root = a`` whose eigenvalues have no negative real part. It is real
        if ``a`` is real.

    Notes
    -----
    A real matrix with a negative eigenvalue has no real principal root, and fails with the info
    code 1. To get its complex root, pass it as a complex matrix. A matrix that has no root, such as
    a nonzero nilpotent one, fails with the code 2.

    An eigenvalue that differs from zero only by rounding counts as zero, so a singular covariance
    matrix has a real root. For Hermitian semidefinite matrices, `sqrtmh` is faster.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.sqrtm([[4.0, 5.0], [0.0, 9.0]]).compute().round(3)
    array([[2., 1.],
           [0., 3.]])
    """
    a = as_array(a)
    return Call(SQRTM, {"a": a}, PrecisionOptions(is_single=is_single(a)), Policy(**keywords))


@public
def logm(a: ArrayLike, **keywords: Unpack[Keywords]) -> Any:
    """Principal logarithm of each matrix.

    Parameters
    ----------
    a : (..., n, n) array_like

    Returns
    -------
    logarithm : (..., n, n) dask array
        The matrix with ``expm(logarithm) = a`` whose eigenvalues have imaginary parts in
        ``(-pi, pi]``. It is real if ``a`` is real.

    Notes
    -----
    A real matrix with a negative eigenvalue, such as a rotation by 180 degrees, fails with the info
    code 1. To get its complex logarithm, pass it as a complex matrix. A matrix that is singular to
    working precision fails with the code 2.

    For Hermitian positive definite matrices, `logmh` is faster.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.logm([[1.0, 2.0], [0.0, 1.0]]).compute().round(3)
    array([[0., 2.],
           [0., 0.]])
    """
    a = as_array(a)
    return Call(LOGM, {"a": a}, PrecisionOptions(is_single=is_single(a)), Policy(**keywords))
