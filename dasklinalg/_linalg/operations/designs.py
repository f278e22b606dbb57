"""The start of every fit: the rows that count, their weights, and the QR of the design."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from dasklinalg._common.dtypes import working_dtype
from dasklinalg._frontend.tracers.arranging import adjoint
from dasklinalg._frontend.tracers.calls import call
from dasklinalg._frontend.tracers.constants import constant, literal
from dasklinalg._frontend.tracers.elementwise import ldexp, times_real, unit_exponent
from dasklinalg._frontend.tracers.failure import Verdict
from dasklinalg._frontend.tracers.reductions import first_place
from dasklinalg._frontend.tracers.trace import the_trace
from dasklinalg._frontend.tracers.values import emit
from dasklinalg._ir.operations import Problem
from dasklinalg._linalg.operations.dependence import column_norms
from dasklinalg._linalg.operations.factors import PROJECT, SCALED_QR, SUBSTITUTE

OMITS_NAN = {"propagate": False, "omit": True}


def has_double_weights(a: Any, b: Any, weights: Any) -> bool:
    """Whether they are float64 beside data in single precision."""
    return weights is not None and weights.dtype.char == "d" and working_dtype(a, b).char in "fF"


def rows_or_columns(problem: Problem) -> int:
    """The code of a fit names a column, or the row of a weight."""
    return max(problem.sizes["n"], problem.sizes["m"] if "weights" in problem.given else 0)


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
    #: The level of each real right side, whether it was taken off or not, and its range.
    offsets: Any
    spreads: Any


def _holes(b: Any) -> Any:
    """A right side without any data would cost the others all their rows, so it does not count."""
    holes = np.isnan(b)
    if b.shape[1] < 2:
        return holes
    is_empty = holes.all(axis=0)
    return holes & (~is_empty | is_empty.all())


def _is_mask(weights: Any) -> bool:
    """Whether they were truth values, as for selected rows, so that their gaps say it all."""
    nodes = the_trace().nodes
    step = nodes[weights.number].step
    return step.kind == "astype" and nodes[step.inputs[0]].step.dtype.kind == "b"


class Rows:
    """Which rows an item uses, and the roots of their weights, divided by ``2**exponent``."""

    def __init__(self, verdict: Verdict, a: Any, b: Any, weights: Any, omit: bool) -> None:
        self._verdict, real = verdict, a.real.dtype
        self.gaps: Any = None
        self.roots: Any = None
        self.count, self.exponent = constant(len(a), real), literal(0, real)
        gaps = None if weights is None else weights == 0
        if omit:
            holes = np.isnan(a).any(axis=1) | _holes(b).any(axis=1)
            gaps = holes if gaps is None else gaps | holes | np.isnan(weights)
        if gaps is not None:
            self.gaps = emit("alike", [gaps], gaps.shape, bool)
            self.count = (~self.gaps).sum(dtype=real)
        if weights is not None and not _is_mask(weights):
            weights = self._narrowed(np.where(self.gaps, 0, weights) if omit else weights, real)
            self.exponent = unit_exponent(np.sqrt(verdict.screen(weights)))
            verdict.report(first_place(weights < 0))
            self.roots = ldexp(np.sqrt(abs(weights)), -self.exponent)

    def _narrowed(self, weights: Any, real: np.dtype[Any]) -> Any:
        if weights.dtype == real:
            return weights
        sizes, limits = abs(weights), np.finfo(real)
        is_beyond = (sizes > float(limits.max)) | (sizes < float(limits.tiny)) & (sizes > 0)
        self._verdict.doubt(is_beyond.any())
        return np.where(is_beyond, 1, weights).astype(real)

    def without_gaps(self, a: Any) -> Any:
        return a if self.gaps is None else np.where(self.gaps[:, None], 0, a)

    def project(self, b: Any, **given: Any) -> Projection:
        """Without Q, all of ``b`` counts both as reached and as left."""
        options = {"has_q": "vectors" in given}
        reached, exponent, residuals, residual_exponent, offsets, spreads = self._verdict.call(
            PROJECT, options, b=b, gaps=self.gaps, factors=self.roots, **given
        )
        norms = ldexp(np.sqrt(residuals), residual_exponent / 2 - exponent)
        residuals = ldexp(residuals, residual_exponent + 2 * self.exponent)
        return Projection(reached, exponent, residuals, norms, offsets, spreads)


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

    def project(self, b: Any, centres: Any = None) -> Projection:
        """``centres`` says of each column whether its offset is taken off, in a tall design."""
        if not self.is_wide:
            return self.rows.project(b, vectors=self._vectors, tau=self._tau, centres=centres)
        whole = self.rows.project(b)
        nothing = np.where(np.isnan(whole.residuals), whole.residuals, 0)
        return whole._replace(residuals=nothing, residual_norms=nothing)

    def expanded(self, y: Any) -> Any:
        """From the unknowns of the triangular system to those of the matrix."""
        return self._vectors @ y if self.is_wide else y
