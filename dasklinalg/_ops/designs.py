"""The start of every fit: the rows that count, their weights, and the QR of the design."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dasklinalg._dtypes import working_dtype
from dasklinalg._errors import NEEDS_DOUBLE
from dasklinalg._language.arranging import adjoint
from dasklinalg._language.calls import call
from dasklinalg._language.constants import constant, literal
from dasklinalg._language.elementwise import ldexp, squared_magnitude, times_real, unit_exponent
from dasklinalg._language.failure import Verdict
from dasklinalg._language.reductions import first_place
from dasklinalg._language.values import record
from dasklinalg._ops.factors import PROJECT, SCALED_QR, SUBSTITUTE

OMITS_NAN = {"propagate": False, "omit": True}


def has_double_weights(a: Any, b: Any, weights: Any) -> bool:
    """Whether they are float64 beside data in single precision."""
    return weights is not None and weights.dtype.char == "d" and working_dtype(a, b).char in "fF"


def column_norms(a: Any) -> Any:
    return np.sqrt(squared_magnitude(a).sum(axis=0))


def substituted(upper: Any, b: Any, adjoint: bool = False) -> Any:
    """``inv(upper) @ b``, or with its adjoint. NaN if it is singular, which fails nothing."""
    options = {"lower": False, "unit_diagonal": False, "passes": (2 if adjoint else 0,)}
    return call(SUBSTITUTE, options, a=upper, b=b)[0]


class Projection(NamedTuple):
    """Weighted right sides in the basis of the design, each divided by ``2**exponent``."""

    reached: Any
    exponent: Any
    #: The weighted sums of squares of what is left, in the caller's units.
    residuals: Any
    #: The roots of those, in the units of ``reached``.
    residual_norms: Any


class Rows:
    """Which rows a matrix uses, and the roots of their weights, divided by ``2**exponent``."""

    def __init__(self, verdict: Verdict, a: Any, b: Any, weights: Any, omit: bool) -> None:
        self._verdict, real = verdict, a.real.dtype
        self.gaps: Any = None
        self.roots: Any = None
        self.count, self.exponent = constant(len(a), real), literal(0, real)
        if omit:
            gaps = np.isnan(a).any(axis=1) | np.isnan(b).any(axis=1)
            gaps = gaps if weights is None else gaps | np.isnan(weights)
            self.gaps = record("alike", [gaps], gaps.shape, bool)
            self.count = (~self.gaps).sum(dtype=real)
        if weights is not None:
            weights = self._narrowed(np.where(self.gaps, 0, weights) if omit else weights, real)
            self.exponent = unit_exponent(np.sqrt(verdict.screen(weights)))
            verdict.report(first_place(weights < 0))
            self.count = (weights > 0).sum(dtype=real)
            self.roots = ldexp(np.sqrt(abs(weights)), -self.exponent)

    def _narrowed(self, weights: Any, real: np.dtype[Any]) -> Any:
        if weights.dtype == real:
            return weights
        sizes, limits = abs(weights), np.finfo(real)
        is_beyond = (sizes > float(limits.max)) | (sizes < float(limits.tiny)) & (sizes > 0)
        self._verdict.report(np.where(is_beyond.any(), NEEDS_DOUBLE, 0))
        return np.where(is_beyond, 1, weights).astype(real)

    @property
    def weight(self) -> Any:
        """The sum of the scaled weights."""
        return self.count if self.roots is None else (self.roots * self.roots).sum()

    def without_gaps(self, a: Any) -> Any:
        return a if self.gaps is None else np.where(self.gaps[:, None], 0, a)

    def project(self, b: Any, vectors: Any = None, tau: Any = None) -> Projection:
        """Without Q, all of ``b`` counts both as reached and as left."""
        options = {"has_q": vectors is not None}
        reached, exponent, residuals, residual_exponent = self._verdict.call(
            PROJECT, options, b=b, vectors=vectors, tau=tau, gaps=self.gaps, factors=self.roots
        )
        norms = ldexp(np.sqrt(residuals), residual_exponent / 2 - exponent)
        residuals = ldexp(residuals, residual_exponent + 2 * self.exponent)
        return Projection(reached, exponent, residuals, norms)


class Design:
    """The weighted rows as ``2**exponent * Q @ upper``, or if wide as the adjoint of that."""

    def __init__(self, verdict: Verdict, a: Any, rows: Rows) -> None:
        self.rows, self.shape, self.is_wide = rows, a.shape, a.shape[0] < a.shape[1]
        a, before = rows.without_gaps(a), literal(0, a.real.dtype)
        if rows.roots is not None:
            before = unit_exponent(verdict.screen(a))
            a = times_real(ldexp(a, -before), rows.roots[:, None])
        self._vectors, self._tau, self.upper, own = verdict.call(
            SCALED_QR, {"forms_q": self.is_wide}, a=adjoint(a) if self.is_wide else a
        )
        self.exponent = before + own
        self.column_norms = column_norms(ldexp(a, -own) if self.is_wide else self.upper)

    def project(self, b: Any) -> Projection:
        if not self.is_wide:
            return self.rows.project(b, self._vectors, self._tau)
        reached, exponent, *_ = self.rows.project(b)
        return Projection(reached, exponent, np.zeros_like(exponent), np.zeros_like(exponent))

    def expanded(self, y: Any) -> Any:
        """From the unknowns of the triangular system to those of the matrix."""
        return self._vectors @ y if self.is_wide else y
