"""The derivatives of the solvers of band matrices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dasklinalg._frontend.derivatives.rules import CALL_RULES, entered, outputs_of, total
from dasklinalg._ir.operations import Options
from dasklinalg._linalg.operations.bands import transpose_times, transposed, whole_band
from dasklinalg._linalg.operations.conditioning import UNCHECKED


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
