"""Roots, logarithms and powers of semidefinite matrices, and the polar decomposition."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple, TypedDict

import numpy as np

from dasklinalg._api.call import Call, Policy
from dasklinalg._api.common import ArrayLike, BackendName, OnError, look_up, public
from dasklinalg._api.results import Result
from dasklinalg._language.arranging import adjoint, identity
from dasklinalg._language.constants import constant, positions
from dasklinalg._language.elementwise import ldexp, squared_magnitude, times_real
from dasklinalg._language.failure import Verdict
from dasklinalg._language.operations import VALUE_ERRORS, Field, NoOptions, Operation
from dasklinalg._ops.eigenproblems import EIGH
from dasklinalg._ops.factors import SCALED_SVD
from dasklinalg._ops.fields import NO_SVD, RECTANGULAR, SQUARE


def _hermitian_product(vectors: Any, values: Any) -> Any:
    """``vectors @ diag(values) @ vectors.H``, with the triangles exact mirrors of each other."""
    product, places = times_real(vectors, values) @ adjoint(vectors), positions(len(vectors))
    mirrored = np.where(places[:, None] >= places, product, adjoint(product))
    if product.dtype.kind != "c":
        return mirrored
    return np.where(identity(len(product), len(product), bool), product.real, mirrored)


class _Spectrum:
    """``a = unit * vectors @ diag(values) @ vectors.H``, with zeros for rounding errors."""

    def __init__(self, verdict: Verdict, a: Any) -> None:
        self._verdict, n, limits = verdict, len(a), np.finfo(a.dtype)
        eps, diagonal = float(limits.eps), abs(a.diagonal().real)
        # The largest entry is on the diagonal. At the ends of the range, eigenvalues would not fit.
        largest, room = diagonal.max(), 2.0 ** (2 * (int(limits.nmant) // 2))
        unit = np.where(largest > float(limits.max) / room, room, np.ones_like(largest))
        self.unit = np.where(largest < float(limits.tiny) * room, room**-2, unit)
        values, self.vectors = verdict.call(
            EIGH, {"lower": True, "subset": None}, a=times_real(a, 1 / self.unit)
        )
        verdict.report(values[0] < values[-1] * constant(-(8 + 2 * n) * eps, diagonal.dtype))
        # A tiny eigenvalue is still well determined if its vector lies where the matrix is tiny.
        scales = (squared_magnitude(self.vectors) * (diagonal * (1 / self.unit))[:, None]).sum(
            axis=0
        )
        self._is_zero = values <= np.minimum(
            values[-1] * (2 * eps), scales * constant(4 * n * eps, scales.dtype)
        )
        self.values = np.where(self._is_zero, 0, values)

    def require_definite(self, is_required: Any = True) -> None:
        self._verdict.report(self._is_zero.any() & is_required)


def _sqrtmh(verdict: Verdict, options: NoOptions, a: Any) -> list[Any]:
    spectrum = _Spectrum(verdict, a)
    return [_hermitian_product(spectrum.vectors, np.sqrt(spectrum.values) * np.sqrt(spectrum.unit))]


def _logmh(verdict: Verdict, options: NoOptions, a: Any) -> list[Any]:
    spectrum = _Spectrum(verdict, a)
    spectrum.require_definite()
    return [_hermitian_product(spectrum.vectors, np.log(spectrum.values) + np.log(spectrum.unit))]


def _powmh(verdict: Verdict, options: NoOptions, a: Any, t: Any) -> list[Any]:
    verdict.screen(t)
    spectrum = _Spectrum(verdict, a)
    spectrum.require_definite(t < 0)
    return [_hermitian_product(spectrum.vectors, spectrum.values**t * spectrum.unit**t)]


_INDEFINITE = "the matrix is not positive {}, or the eigenvalue iteration did not converge"

SQRTMH = Operation[NoOptions](
    "sqrtmh", (SQUARE,), (Field("root", "nn"),), _INDEFINITE.format("semidefinite"), _sqrtmh
)
LOGMH = Operation[NoOptions](
    "logmh", (SQUARE,), (Field("logarithm", "nn"),), _INDEFINITE.format("definite"), _logmh
)
POWMH = Operation[NoOptions](
    "powmh",
    (SQUARE, Field("t", "", "real")),
    (Field("power", "nn"),),
    _INDEFINITE.format("semidefinite (definite, for a negative t)"),
    _powmh,
)


@public
def sqrtmh(
    a: ArrayLike,
    *,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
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
    An eigenvalue that differs from zero only by rounding counts as zero. A matrix fails, with info
    1, if one is below ``-(8 + 2 n) eps`` times the largest.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.sqrtmh([[5.0, 4.0], [4.0, 5.0]]).compute().round(3)
    array([[2., 1.],
           [1., 2.]])
    """
    return Call(SQRTMH, {"a": a}, NoOptions(), Policy(on_error, return_info, backend))


@public
def logmh(
    a: ArrayLike,
    *,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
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
    A matrix fails, with info 1, if an eigenvalue is negative, or zero but for rounding.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.logmh([[2.0, 1.0], [1.0, 2.0]]).compute().round(3)
    array([[0.549, 0.549],
           [0.549, 0.549]])
    """
    return Call(LOGMH, {"a": a}, NoOptions(), Policy(on_error, return_info, backend))


@public
def powmh(
    a: ArrayLike,
    t: ArrayLike,
    *,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
) -> Any:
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
    An eigenvalue that differs from zero only by rounding counts as zero. A matrix fails, with info
    1, if one is below ``-(8 + 2 n) eps`` times the largest, or if one is zero and ``t < 0``.

    Examples
    --------
    >>> import dasklinalg as dl
    >>> dl.powmh([[4.0, 0.0], [0.0, 16.0]], [0.5, -0.5]).compute()[:, 1, 1]
    array([4.  , 0.25])
    """
    return Call(POWMH, {"a": a, "t": t}, NoOptions(), Policy(on_error, return_info, backend))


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
    shape_errors=VALUE_ERRORS,
)


@public
def polar(
    a: ArrayLike,
    side: Literal["right", "left"] = "right",
    *,
    on_error: OnError = "raise",
    return_info: bool = False,
    backend: BackendName = None,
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
        The nearest matrix with orthonormal columns, or rows if ``m < n``. It may be a reflection,
        and is not unique unless ``a`` has full rank.
    p : (..., n, n) dask array
        Hermitian positive semidefinite; ``(..., m, m)`` on the left side.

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
    return Call(POLAR, {"a": a}, options, Policy(on_error, return_info, backend))
