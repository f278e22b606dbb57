"""Why an item may fail, and which codes tell that it has."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from dasklinalg._ir.graph import Line
from dasklinalg._ir.operations import Problem
from dasklinalg._ir.sites import Site

_ZERO_PIVOT = "pivot {info} is zero, which is no failure"


class Blame(NamedTuple):
    #: The name of an operation or a callback, or empty for anything else.
    step: str
    #: That of an operation may hold ``{info}``, which stands for the code.
    cause: str
    #: The positive info codes that it gives. For a callback, these are the tickets of its errors.
    codes: range
    line: Line | None = None
    #: Whether the outputs are valid despite such a code.
    is_harmless: bool = False
    raises_on_non_finite: bool = False
    #: The cause of the last code, if that has one of its own.
    last_cause: str = ""
    is_callback: bool = False

    @classmethod
    def of(cls, step: str, problem: Problem) -> Blame:
        operation, is_harmless = problem.operation, problem.allows_singular
        cause = _ZERO_PIVOT if is_harmless else operation.cause
        beyond = operation.cause_beyond_pivots
        last = max(operation.places(problem), 1) + bool(beyond) if cause else 0
        codes = range(1, last + 1)
        return cls(step, cause, codes, None, is_harmless, operation.raises_on_non_finite, beyond)

    @classmethod
    def at(cls, site: Site, kind: str, cause: str, step: str = "") -> Blame:
        code = site.code(kind)
        return cls(step, cause, range(code, code + 1), site.line)

    @property
    def fails(self) -> bool:
        """Whether a positive code is a failure."""
        return bool(self.cause) and not self.is_harmless

    def cause_of(self, code: int) -> str:
        if self.last_cause and code == self.codes[-1]:
            return self.last_cause
        return self.cause.replace("{info}", str(code)) if self.step else self.cause


def blamed(failure: int, blames: Sequence[Blame]) -> tuple[Blame, int]:
    """The blame and its code for a positive `Status.failure`, which counts through their codes."""
    place = failure - 1
    for blame in blames:
        if place < len(blame.codes):
            return blame, blame.codes[place]
        place -= len(blame.codes)
    raise IndexError(f"no step has the failure {failure}")
