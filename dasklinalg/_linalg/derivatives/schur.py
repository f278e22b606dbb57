"""The derivatives of what is computed from a Schur form. None of them needs that of the form."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dasklinalg._frontend.derivatives.rules import CALL_RULES, entered, outputs_of, total
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._ir.operations import Options


@entered(CALL_RULES, "schur")
def _schur(options: Options, outputs: Sequence[Any], a: Any, da: Any) -> list[Any]:
    refuse("A derivative of schur, whose factors are not unique,", "Use eig or eigvals.")


@entered(CALL_RULES, "solve_sylvester")
def _solve_sylvester(options: Options, outputs: Sequence[Any], *given: Any) -> list[Any]:
    (x,), (a, b, _, da, db, dq) = outputs, given
    side = total(dq, None if da is None else -(da @ x), None if db is None else -(x @ db))
    return outputs_of("solve_sylvester", dict(options), a=a, b=b, q=side)


@entered(CALL_RULES, "sqrtm")
def _sqrtm(options: Options, outputs: Sequence[Any], a: Any, da: Any) -> list[Any]:
    return outputs_of("solve_sylvester", dict(options), a=outputs[0], b=outputs[0], q=da)


@entered(CALL_RULES, "logm")
def _logm(options: Options, outputs: Sequence[Any], a: Any, da: Any) -> list[Any]:
    """It is a corner of the logarithm of ``[[a, da], [0, a]]``."""
    # The corner keeps its digits only if it is about as large as the rest.
    size = abs(da).max() / abs(a).max()
    unit = 2 ** np.floor(np.log2(np.where(size > 0, size, 1)))
    block = np.block([[a, da / unit], [np.zeros_like(a), a]])
    return [outputs_of("logm", dict(options), a=block)[0][: len(a), len(a) :] * unit]
