"""The failure rules, of an operation and of a vectorized function, written in the language."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._errors import IN_DOUBT, NON_FINITE
from dasklinalg._language.arranging import broadcast_to
from dasklinalg._language.calls import call
from dasklinalg._language.constants import lifted, literal, positions
from dasklinalg._language.operations import Operation, Options
from dasklinalg._language.problem import Pass, Problem
from dasklinalg._language.reductions import largest_part
from dasklinalg._language.values import record


def filling(dtype: np.dtype[Any]) -> Any:
    """What an output holds for a matrix that failed."""
    fillings = {"b": False, "f": math.nan, "c": complex(math.nan, math.nan)}
    return literal(fillings.get(dtype.kind, -1), dtype)


class Verdict:
    """The info code of a derived operation: its first, unless the input is not finite."""

    def __init__(self, wanted: Collection[str], stage: Pass) -> None:
        #: The outputs that are used. A definition may give anything for the others.
        self.wanted = wanted
        self.stage = stage
        self._is_delegated = False
        self.code = literal(0, np.int32)
        self.is_missing = literal(False, bool)
        self._incomplete: list[Any] = []
        self._doubts: list[Any] = []
        #: What outputs hold for a failed matrix, by name, where it is not the usual.
        self.fillings: dict[str, Any] = {}

    def report(self, code: Any) -> None:
        self.code = np.where(self.code == 0, lifted(code, np.int32), self.code)

    def mark_missing(self, mask: Any) -> None:
        self.is_missing = self.is_missing | mask

    def adopt(self, code: Any) -> None:
        self.mark_missing(code == NON_FINITE)
        self.report(code)

    def mark_incomplete(self, mask: Any) -> None:
        """For input that is not finite, but whose outputs stand as the definition gives them."""
        self._incomplete.append(mask)

    def mark_lost_columns(self, is_lost: Any) -> None:
        """Right sides that are not finite. The matrix is missing only if all of them are."""
        if len(is_lost):
            self.mark_missing(is_lost.all())
        if len(is_lost) > 1:
            self.mark_incomplete(is_lost.any())

    def doubt(self, mask: Any) -> None:
        """Leave a matrix to the second pass, if this is the first."""
        if self.stage == "first":
            self._doubts.append(mask)

    def screen(self, x: Any) -> Any:
        """Mark NaN and Inf, and return the largest real or imaginary part."""
        largest = largest_part(x)
        self.mark_missing(~np.isfinite(largest))
        return largest

    def call(self, operation: Operation[Any], options: Options, **operands: Any) -> list[Any]:
        """The outputs of another operation, whose code becomes this one's."""
        *outputs, code = call(operation, options, self.stage, **operands)
        self.adopt(code)
        return outputs

    def delegate(self, operation: Operation[Any], options: Options, **operands: Any) -> list[Any]:
        """For a definition that is nothing but this call, which fills its own outputs."""
        *outputs, self.code = call(operation, options, self.stage, **operands)
        self._is_delegated = True
        return outputs

    def conclude(self, problem: Problem, outputs: Sequence[Any]) -> list[Any]:
        """The outputs, filled where the matrix has failed, and then the code."""
        if self._is_delegated:
            return [*outputs, self.code]
        failed = self.is_missing if problem.allows_singular else self.is_missing | (self.code > 0)
        results = []
        for field, output in zip(problem.outputs, outputs, strict=True):
            shape, dtype = problem.shape_of(field), problem.dtype_of(field)
            usual = positions(shape[0]) if field.kind == "index" else filling(dtype)
            fill = lifted(self.fillings.get(field.name, usual), dtype)
            output = broadcast_to(lifted(output, dtype), shape)
            results.append(record("blank", [failed, fill, output], shape, dtype))
        code = self.code
        for mask in self._incomplete:
            code = np.where(mask & (code == 0), NON_FINITE, code)
        for mask in self._doubts:
            code = np.where(mask, IN_DOUBT, code)
        return [*results, np.where(self.is_missing, NON_FINITE, code)]


class Blame(NamedTuple):
    """How to tell from its code that a step failed, and what to say then."""

    step: str
    #: Empty if no positive code is a failure.
    cause: str
    raises_on_non_finite: bool = False
    #: A code with a cause of its own.
    exception: tuple[int, str] | None = None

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
        return self.cause.format(info=code)

    @property
    def can_fail(self) -> bool:
        return bool(self.cause) or self.raises_on_non_finite

    def fails(self, code: Any) -> Any:
        return code != 0 if self.raises_on_non_finite else code > 0


class Check(NamedTuple):
    """A step of a vectorized function that its caller has to hear of."""

    blame: Blame
    code: Any


def info_of(checks: Sequence[Check]) -> Any:
    """The first positive code, or else -1 if a step met non-finite input."""
    info = literal(0, np.int32)
    for _, code in reversed(checks):
        info = np.where((code > 0) | (info == 0), code, info)
    return info


def filled(outputs: Sequence[Any], checks: Sequence[Check]) -> list[Any]:
    failures = [blame.fails(code) for blame, code in checks if blame.can_fail]
    if not failures:
        return list(outputs)
    failed = np.stack(failures).any()
    return [np.where(failed, filling(output.dtype), output) for output in outputs]


def indictment(checks: Sequence[Check]) -> tuple[Any, tuple[Blame, ...]]:
    """One number that names the first step to fail and its code, for `accused`; 0 if none does."""
    fallible = [check for check in checks if check.blame.can_fail]
    blames = tuple(dict.fromkeys(check.blame for check in fallible))
    number = literal(0, np.int32)
    for blame, code in reversed(fallible):
        charge = np.maximum(code, 0) * len(blames) + (blames.index(blame) + 1)
        number = np.where(blame.fails(code), charge, number)
    return number, blames


def accused(number: int, blames: Sequence[Blame]) -> tuple[Blame, int]:
    code, place = divmod(number - 1, len(blames))
    return blames[place], code or NON_FINITE
