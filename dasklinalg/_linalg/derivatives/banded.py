"""The derivatives of the solvers of band and Toeplitz matrices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dasklinalg._frontend.derivatives.rules import CALL_RULES, entered, or_zero, outputs_of, total
from dasklinalg._frontend.tracers.constants import positions
from dasklinalg._frontend.tracers.integers import unchecked
from dasklinalg._frontend.tracers.loops import for_each
from dasklinalg._frontend.tracers.ragged import taken
from dasklinalg._frontend.tracers.trace import refuse
from dasklinalg._ir.operations import Options
from dasklinalg._linalg.operations.bands import transpose_times, transposed, whole_band
from dasklinalg._linalg.operations.conditioning import UNCHECKED
from dasklinalg._linalg.operations.toeplitz import first_row


def _solved_again(name: str, options: Options, ab: Any, db: Any, da_times_x: Any) -> list[Any]:
    left_over = total(db, None if da_times_x is None else -da_times_x)
    return outputs_of(name, {**options, **UNCHECKED}, ab=ab, b=left_over)


@entered(CALL_RULES, "solve_banded")
def _solve(
    options: Options, outputs: Sequence[Any], ab: Any, b: Any, dab: Any, db: Any
) -> list[Any]:
    if dab is not None:
        dab = transpose_times(transposed(dab, options["above"]), options["below"], outputs[0])
    return _solved_again("solve_banded", options, ab, db, dab)


@entered(CALL_RULES, "solveh_banded")
def _solveh(
    options: Options, outputs: Sequence[Any], ab: Any, b: Any, dab: Any, db: Any
) -> list[Any]:
    if dab is not None:
        dab = transpose_times(whole_band(dab, options["above"]).conj(), len(ab) - 1, outputs[0])
    return _solved_again("solveh_banded", options, ab, db, dab)


@entered(CALL_RULES, "cholesky_banded")
def _cholesky(options: Options, outputs: Sequence[Any], ab: Any, dab: Any) -> list[Any]:
    refuse("The derivative of cholesky_banded", "Use solveh_banded.")


def _toeplitz_times(c: Any, r: Any, x: Any) -> Any:
    """Column by column, so that the matrix takes no memory."""
    diagonals: Any = np.concatenate([r[:0:-1], c])
    rows = positions(len(c), np.int64) + (len(c) - 1)

    def add_column(j: Any, product: Any) -> list[Any]:
        column = taken(diagonals, unchecked("subtract", rows, j), 0)
        return [product + column[:, None] * x[j]]

    return for_each(len(c), add_column, [np.zeros_like(x)])[0]


@entered(CALL_RULES, "solve_toeplitz")
def _toeplitz(options: Options, outputs: Sequence[Any], *arguments: Any) -> list[Any]:
    names = ["c", *["r"] * options["has_row"], "b", "order"][: len(arguments) // 2]
    operands = dict(zip(names, arguments, strict=False))
    dc, dr, db = map(dict(zip(names, arguments[len(names) :], strict=True)).get, "crb")
    if dc is not None or dr is not None:
        dc = or_zero(dc, operands["c"])
        row = first_row(dc, or_zero(dr, dc) if options["has_row"] else None)
        db = total(db, -_toeplitz_times(dc, row, outputs[0]))
    return outputs_of("solve_toeplitz", dict(options), **operands | {"b": db})
