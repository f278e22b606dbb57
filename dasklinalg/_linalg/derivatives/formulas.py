"""The operations whose derivative is that of a plain formula for them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dasklinalg._common.dtypes import DOUBLE_EPS
from dasklinalg._frontend.derivatives.rules import FORMULAS, entered, outputs_of
from dasklinalg._frontend.tracers.constants import constant
from dasklinalg._frontend.tracers.elementwise import squared_magnitude
from dasklinalg._frontend.tracers.expansion import defined
from dasklinalg._ir.operations import Problem
from dasklinalg._linalg.operations.conditioning import UNCHECKED
from dasklinalg._linalg.operations.student import two_sided_p_values

_GENERAL = {"hermitian": False}


@entered(FORMULAS, "matmul", "matrix_power", "svd_vjp")
@entered(FORMULAS, "cho_factor", "cho_solve", "solve_triangular")
@entered(FORMULAS, "structured_solve", "definite_solve")
def _by_definition(problem: Problem, outputs: Sequence[Any], **operands: Any) -> list[Any]:
    return defined(replace(problem, stage="settled"), [*operands.values()], range(len(outputs)))


@entered(FORMULAS, "checked_inv", "checked_solve", "checked_lu_solve", "checked_cho_solve")
@entered(FORMULAS, "checked_structured_solve", "checked_definite_solve")
def _unchecked(problem: Problem, outputs: Sequence[Any], rcond: Any, **operands: Any) -> list[Any]:
    options = {**problem.options, **UNCHECKED}
    return outputs_of(problem.name.removeprefix("checked_"), options, **operands)


@entered(FORMULAS, "lu")
def _lu(problem: Problem, outputs: Sequence[Any], a: Any) -> list[Any]:
    lu, piv = outputs_of("lu_factor", {"pivot": True}, a=a)
    return outputs_of("lu_unpack", {**problem.options}, lu=lu, piv=piv)


def _norm(a: Any, order: Any) -> Any:
    if order == "fro":
        return np.linalg.vector_norm(a)
    if order in ("nuc", 2, -2):
        (s,) = outputs_of("svdvals", _GENERAL, a=a)
        return s.sum() if order == "nuc" else s[0 if order == 2 else -1]
    sums = abs(a).sum(axis=0 if abs(order) == 1 else 1)
    return sums.max() if order > 0 else sums.min()


@entered(FORMULAS, "matrix_norm")
def _matrix_norm(problem: Problem, outputs: Sequence[Any], a: Any) -> list[Any]:
    return [_norm(a, problem.options["order"])]


@entered(FORMULAS, "cond")
def _cond(problem: Problem, outputs: Sequence[Any], a: Any) -> list[Any]:
    if (order := problem.options["order"]) in (2, -2):
        return [_norm(a, order) / _norm(a, -order)]
    return [_norm(a, order) * _norm(outputs_of("inv", {**UNCHECKED}, a=a)[0], order)]


class _Fit:
    def __init__(self, problem: Problem, a: Any, b: Any, weights: Any) -> None:
        roots = np.ones_like(a[:, 0].real) if weights is None else np.sqrt(weights)
        roots = roots.astype(a.real.dtype)[:, None]
        is_gap = roots == 0
        if problem.options["omit"]:
            is_gap = is_gap | np.isnan(np.concatenate([roots, a, b], axis=1)).any(1, keepdims=True)
        self.roots = np.where(is_gap, 0, roots)
        self.a, self.b = (np.where(is_gap, 0, x * roots) for x in (a, b))
        cutoff = problem.options.get("rcond")
        (self.inverse,) = outputs_of(
            "pinv",
            {**_GENERAL, "is_single": bool(problem.options["rounding"])},
            a=self.a,
            rtol=None if cutoff is None else constant(cutoff),
        )
        x = self.inverse @ self.b
        # The refinement changes little in x, but spares its derivative a squared condition number.
        self.x = x + self.inverse @ (self.b - self.a @ x)
        self.residuals = squared_magnitude(self.b - self.a @ self.x).sum(axis=0)


@entered(FORMULAS, "lstsq")
def _lstsq(
    problem: Problem, outputs: Sequence[Any], a: Any, b: Any, weights: Any = None
) -> list[Any]:
    fit = _Fit(problem, a, b, weights)
    return [fit.x, fit.residuals, outputs[2], *outputs_of("svdvals", _GENERAL, a=fit.a)]


@entered(FORMULAS, "regress")
def _regress(
    problem: Problem, outputs: Sequence[Any], a: Any, b: Any, weights: Any = None
) -> list[Any]:
    fit, count = _Fit(problem, a, b[:, None], weights), outputs[-1]
    freedom, x, ones = count.astype(a.dtype) - a.shape[1], fit.x[:, 0], fit.roots
    errors = np.sqrt(np.square(fit.inverse).sum(axis=1) * (fit.residuals / freedom))
    unreached = np.square(ones - fit.a @ (fit.inverse @ ones)).sum() / np.square(ones).sum()
    has_constant = unreached < max(problem.options["rounding"], DOUBLE_EPS, np.finfo(a.dtype).eps)
    mean = np.where(has_constant, (ones * fit.b).sum() / np.square(ones).sum(), 0)
    rsquared = 1 - fit.residuals[0] / np.square(fit.b - mean * ones).sum()
    return [x, errors, x / errors, two_sided_p_values(x / errors, freedom), rsquared, count]
