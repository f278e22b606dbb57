"""Why a step may fail an item, and how a code tells that it has."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from dasklinalg._common.errors import NON_FINITE
from dasklinalg._ir.graph import Line
from dasklinalg._ir.operations import Problem

#: One int32 holds the number of a step's `Blame` below this, and the step's code above.
MOST_BLAMES = 1 << 12
MOST_CODE = (1 << 31) // MOST_BLAMES - 1


class Blame(NamedTuple):
    #: The name of an operation, or empty for any other step.
    step: str
    #: Empty if no positive code is a failure.
    cause: str
    raises_on_non_finite: bool = False
    #: A code with a cause of its own.
    exception: tuple[int, str] | None = None
    line: Line | None = None

    @classmethod
    def of(cls, step: str, problem: Problem) -> Blame:
        cause = "" if problem.allows_singular else problem.operation.cause
        beyond = problem.operation.cause_beyond_pivots
        exception = (problem.sizes["n"] + 1, beyond) if beyond else None
        return cls(step, cause, problem.operation.raises_on_non_finite, exception)

    def cause_of(self, code: int) -> str:
        if code == NON_FINITE:
            return "the input holds NaN or Inf"
        if self.exception and code == self.exception[0]:
            return self.exception[1]
        return self.cause.format(info=code) if self.step else self.cause

    @property
    def can_fail(self) -> bool:
        return bool(self.cause) or self.raises_on_non_finite

    def fails(self, code: Any) -> Any:
        return code != 0 if self.raises_on_non_finite else code > 0


def failed_step(failure: int, blames: Sequence[Blame]) -> tuple[Blame, int]:
    """The step and its code, for a positive `Status.failure`."""
    code, place = divmod(failure, MOST_BLAMES)
    return blames[place - 1], code
