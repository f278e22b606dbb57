"""Roots, logarithms and powers of semidefinite matrices, and the polar decomposition."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, TypedDict, Unpack

import numpy as np

from dasklinalg._api.call import Call, Policy
from dasklinalg._api.common import ArrayLike, Keywords, look_up, public
from dasklinalg._api.results import Result
from dasklinalg._common.dtypes import given_epsilon, is_single
from dasklinalg._frontend.tracers.arranging import adjoint, hermitian_from_lower
from dasklinalg._frontend.tracers.constants import constant
from dasklinalg._frontend.tracers.elementwise import ldexp, squared_magnitude, times_real
from dasklinalg._frontend.tracers.failure import Verdict
from dasklinalg._inputs.forms import as_array
from dasklinalg._ir.operations import VALUE_ERRORS, Field, Operation, always, in_single
from dasklinalg._linalg.operations.conditioning import is_singular
from dasklinalg._linalg.operations.eigenproblems import EIGH
from dasklinalg._linalg.operations.factors import SCALED_SVD
from dasklinalg._linalg.operations.fields import NO_SVD, RECTANGULAR, SQUARE
from dasklinalg._linalg.operations.overflow import product_beside_overflow
from dasklinalg._linalg.operations.schur_forms import PrecisionOptions


def _hermitian_product(vectors: Any, values: Any) -> Any:
    """``vectors @ diag(values) @ vectors.H``, with the triangles exact mirrors of each other."""
    return hermitian_from_lower(times_real(vectors, values) @ adjoint(vectors))


#: In eps, how far the entries of a computed covariance may be off, beside its diagonal.
_ENTRY_ERROR = 8
#: Beside the largest, an eigenvalue that may be rounding error in double precision.
_TINY_VALUE = 2.0**-44


class _Spectrum:
    """``a = unit * vectors @ diag(values) @ vectors.H``, with zeros for rounding errors."""

    def __init__(self, verdict: Verdict, options: PrecisionOptions, a: Any) -> None:
        self._verdict, n, limits = verdict, len(a), np.finfo(a.dtype)
        self._a, self._is_single = a, options["is_single"]
        eps, diagonal = float(limits.eps), abs(a.diagonal().real)
        given_eps = given_epsilon(options["is_single"])
        # The largest entry is on the diagonal. At the ends of the range, eigenvalues would not fit.
        largest, room = diagonal.max(), 2.0 ** (2 * (int(limits.nmant) // 2))
        unit = np.where(largest > float(limits.max) / room, room, np.ones_like(largest))
        self.unit = np.where(largest < float(limits.tiny) * room, room**-2, unit)
        values, self.vectors = verdict.call(
            EIGH, {"lower": True, "subset": None}, a=times_real(a, 1 / self.unit)
        )
        least = constant(-(_ENTRY_ERROR + 2 * n) * given_eps, diagonal.dtype)
        verdict.report(values[0] < values[-1] * least)
        # A tiny eigenvalue is still well determined if its vector lies where the matrix is tiny.
        scales = (squared_magnitude(self.vectors) * (diagonal * (1 / self.unit))[:, None]).sum(
            axis=0
        )
        of_iteration = np.minimum(values[-1] * 2, scales * constant(4 * n, scales.dtype)) * eps
        self._is_zero = values <= scales * (_ENTRY_ERROR * given_eps) + of_iteration
        self.values = np.where(self._is_zero, 0, values)

    def require_definite(self, is_required: Any = True) -> None:
        verdict, values = self._verdict, self.values
        verdict.report(self._is_zero.any() & is_required)
        # In mixed units, the iteration now and then loses what tells a tiny eigenvalue from zero.
        is_tiny = values[0] < values[-1] * _TINY_VALUE
        verdict.doubt(is_tiny & is_required & (verdict.code == 0))
        if verdict.stage == "second":
            verdict.report(
                is_singular(hermitian_from_lower(self._a), self._is_single) & is_required
            )


def _sqrtmh(verdict: Verdict, options: PrecisionOptions, a: Any) -> list[Any]:
    spectrum = _Spectrum(verdict, options, a)
    return [_hermitian_product(spectrum.vectors, np.sqrt(spectrum.values) * np.sqrt(spectrum.unit))]


def _logmh(verdict: Verdict, options: PrecisionOptions, a: Any) -> list[Any]:
    spectrum = _Spectrum(verdict, options, a)
    spectrum.require_definite()
    return [_hermitian_product(spectrum.vectors, np.log(spectrum.values) + np.log(spectrum.unit))]


def _powmh(verdict: Verdict, options: PrecisionOptions, a: Any, t: Any) -> list[Any]:
    verdict.screen(t)
    spectrum = _Spectrum(verdict, options, a)
    spectrum.require_definite(t < 0)
    vectors, powers = spectrum.vectors, spectrum.values**t * spectrum.unit**t
    if verdict.stage == "first":
        verdict.doubt((powers.max() == np.inf) & (verdict.code == 0))
        return [_hermitian_product(vectors, powers)]
    scaled = product_beside_overflow(vectors, np.diag(powers).astype(a.dtype))
    return [hermitian_from_lower(product_beside_overflow(scaled, adjoint(vectors)))]


_INDEFINITE = "the matrix is not positive {}, or the eigenvalue iteration did not converge"

SQRTMH = Operation[PrecisionOptions](
    "sqrtmh",
    (SQUARE,),
    (Field("root", "nn"),),
    _INDEFINITE.format("semidefinite"),
    _sqrtmh,
    has_two_passes=in_single,
)
LOGMH = Operation[PrecisionOptions](
    "logmh",
    (SQUARE,),
    (Field("logarithm", "nn"),),
    _INDEFINITE.format("definite"),
    _logmh,
    has_two_passes=always,
)
POWMH = Operation[PrecisionOptions](
    "powmh",
    (SQUARE, Field("t", "", "real")),
    (Field("power", "nn"),),
    _INDEFINITE.format("semidefinite (definite, for a negative t)"),
    _powmh,
    has_two_passes=always,
)


def _spectral_call(
    operation: Operation[PrecisionOptions], a: ArrayLike, others: dict[str, Any], policy: Policy
) -> Call:
    a = as_array(a)
    return Call(operation, {"a": a, **others}, PrecisionOptions(is_single=is_single(a)), policy)


@public
def sqrtmh(a: ArrayLike, **keywords: Unpack[Keywords]) -> Any:
    """Semidefinite square root of each Hermitian positive semidefinite matrix.

    Parameters
    ----------
    a : (..., n, n) array_like
        Only the lower triangle is read.

    Returns
    -------
    root : (..., n, n) dask array
        Hermitian, with ``root @ root = a``.

    Notes
    -----
    An eigenvalue that differs from zero only by rounding counts as zero. A matrix fails with the
    info code 1 if an eigenvalue is below ``-(8 + 2 * n) * eps`` times the largest.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.sqrtmh([[5.0, 4.0], [4.0, 5.0]]).compute().round(3)
    array([[2., 1.],
           [1., 2.]])
    """
    return _spectral_call(SQRTMH, a, {}, Policy(**keywords))


@public
def logmh(a: ArrayLike, **keywords: Unpack[Keywords]) -> Any:
    """Logarithm of each Hermitian positive definite matrix.

    Parameters
    ----------
    a : (..., n, n) array_like
        Only the lower triangle is read.

    Returns
    -------
    logarithm : (..., n, n) dask array
        Hermitian, with ``expm(logarithm) = a``.

    Notes
    -----
    A matrix fails with the info code 1 if an eigenvalue is negative, or differs from zero only by
    rounding.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.logmh([[2.0, 1.0], [1.0, 2.0]]).compute().round(3)
    array([[0.549, 0.549],
           [0.549, 0.549]])
    """
    return _spectral_call(LOGMH, a, {}, Policy(**keywords))


@public
def powmh(a: ArrayLike, t: ArrayLike, **keywords: Unpack[Keywords]) -> Any:
    """Each Hermitian positive semidefinite matrix to a real power.

    Parameters
    ----------
    a : (..., n, n) array_like
        Only the lower triangle is read.
    t : (...) array_like
        The real exponent. It may be lazy, and broadcasts with the batch.

    Returns
    -------
    power : (..., n, n) dask array
        Hermitian.

    Notes
    -----
    An eigenvalue that differs from zero only by rounding counts as zero. A matrix fails with the
    info code 1 if an eigenvalue is below ``-(8 + 2 * n) * eps`` times the largest. With ``t < 0``,
    it also fails with the code 1 if an eigenvalue is zero.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.powmh([[4.0, 0.0], [0.0, 16.0]], [0.5, -0.5]).compute()[:, 1, 1]
    array([4.  , 0.25])
    """
    return _spectral_call(POWMH, a, {"t": t}, Policy(**keywords))


class PolarResult(Result, NamedTuple("PolarResult", [("u", Any), ("p", Any)])):
    """``a = u @ p``, or ``a = p @ u`` for the left side."""


class PolarOptions(TypedDict):
    side: str


def _polar(verdict: Verdict, options: PolarOptions, a: Any) -> list[Any]:
    w, s, vh, exponent = verdict.call(SCALED_SVD, {"hermitian": False, "vectors": True}, a=a)
    vectors = adjoint(vh) if options["side"] == "right" else w
    return [w @ vh, ldexp(_hermitian_product(vectors, s), exponent)]


_POLAR_OUTPUTS = {
    "right": (Field("u", "mn", roles="mk"), Field("p", "nn", roles="kn")),
    "left": (Field("u", "mn", roles="kn"), Field("p", "mm", roles="mk")),
}

POLAR = Operation[PolarOptions](
    "polar",
    (RECTANGULAR,),
    lambda options: _POLAR_OUTPUTS[options["side"]],
    NO_SVD,
    _polar,
    has_two_passes=in_single,
    shape_errors=VALUE_ERRORS,
)


@public
def polar(
    a: ArrayLike, side: Literal["right", "left"] = "right", **keywords: Unpack[Keywords]
) -> Any:
    """Polar decomposition of each matrix: ``a = u @ p``, by the SVD.

    Parameters
    ----------
    a : (..., m, n) array_like
    side : {"right", "left"}
        With ``"left"``, ``a = p @ u``.

    Returns
    -------
    u : (..., m, n) dask array
        The matrix nearest to ``a`` that has orthonormal columns, or orthonormal rows if ``m < n``.
        It may be a reflection, and it is unique only if ``a`` has full rank.
    p : (..., n, n) dask array
        The Hermitian positive semidefinite factor. With ``side="left"``, its shape is
        ``(..., m, m)``.

    Notes
    -----
    A matrix fails if its SVD does not converge.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> u, p = dl.polar([[0.0, -3.0], [2.0, 0.0]]).compute()
    >>> u.round(3), p.round(3)
    (array([[ 0., -1.],
           [ 1.,  0.]]), array([[2., 0.],
           [0., 3.]]))
    """
    options = PolarOptions(side=look_up("polar", "side", side, {s: s for s in _POLAR_OUTPUTS}))
    return Call(POLAR, {"a": a}, options, Policy(**keywords))
