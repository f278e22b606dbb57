"""The failure rules of an operation, written in the language."""

from __future__ import annotations

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from dasklinalg._common.errors import IN_DOUBT, NON_FINITE
from dasklinalg._frontend.tracers.arranging import broadcast_to
from dasklinalg._frontend.tracers.calls import call
from dasklinalg._frontend.tracers.constants import lifted, literal, positions
from dasklinalg._frontend.tracers.reductions import largest_part
from dasklinalg._frontend.tracers.values import emit
from dasklinalg._ir.operations import Operation, Options, Pass, Problem


def fill_value(dtype: np.dtype[Any]) -> Any:
    """What an output holds for a matrix that is missing or has failed."""
    fills = {"b": False, "f": math.nan, "c": complex(math.nan, math.nan)}
    return np.asarray(fills.get(dtype.kind, -1)).astype(dtype).item()


def filling(dtype: np.dtype[Any]) -> Any:
    return literal(fill_value(dtype), dtype)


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
            results.append(emit("blank", [failed, fill, output], shape, dtype))
        code = self.code
        for mask in self._incomplete:
            code = np.where(mask & (code == 0), NON_FINITE, code)
        for mask in self._doubts:
            code = np.where(mask, IN_DOUBT, code)
        return [*results, np.where(self.is_missing, NON_FINITE, code)]
