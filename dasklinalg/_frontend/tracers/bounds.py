"""What is known of integers before any data is seen.

It spares the checks for overflow and on indices in most loops, and gives ``x[i - 2 : i + 3]`` its
length.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._ir.graph import Step
from dasklinalg._ir.kinds import KINDS

Bounds = tuple[int, int]


class Linear(NamedTuple):
    """``scale * base + offset``, where the base is a step."""

    base: int
    scale: int = 1
    offset: int = 0


def range_of(dtype: np.dtype[Any]) -> Bounds:
    if dtype.kind == "b":
        return 0, 1
    return int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)


class IntegerFacts:
    def __init__(self) -> None:
        self.bounds: dict[int, Bounds] = {}
        #: Whether any operand holds integers.
        self.are_given = False
        #: The steps whose true result may not fit their dtype.
        self.may_overflow: set[int] = set()
        #: Floats that the plain loop has as integers, wherever they are finite.
        self.whole_or_not_finite: set[int] = set()
        #: Steps that are negative, or the largest of an unsigned dtype, only for an item that has
        #: no result. See `signs`.
        self.filled: set[int] = set()
        #: What each scalar is at least, and at most.
        self._floors: dict[int, Linear] = {}
        self._ceilings: dict[int, Linear] = {}

    def learn(self, number: int, step: Step, trace: Any) -> None:
        inputs = [trace.nodes[i].step for i in step.inputs]
        known = [self.of(i, x.dtype) for i, x in zip(step.inputs, inputs, strict=True)]
        least, most = range_of(step.dtype)
        self.are_given |= step.kind == "operand"
        if step.kind in ("literal", "constant") and step.size:
            is_literal = step.kind == "literal"
            x = (
                np.frombuffer(step.detail, step.dtype)
                if is_literal
                else trace.constants[step.detail]
            )
            found: Bounds | None = int(x.min()), int(x.max())
        else:
            found = _bounds(step, inputs, known)
        if found is None or found[0] < least or found[1] > most:
            self.may_overflow.add(number)
        else:
            self.bounds[number] = found
        if not step.shape and len(inputs) == 2:
            self._relate(number, step, known)

    def of(self, number: int, dtype: np.dtype[Any]) -> Any:
        """None for a float."""
        return self.bounds.get(number) or (range_of(dtype) if dtype.kind in "biu" else None)

    def _relate(self, number: int, step: Step, known: list[Any]) -> None:
        for place in (1,) if step.kind == "subtract" else (1, 0):
            if known[place] is None or known[place][0] != known[place][1]:
                continue
            other, fixed = step.inputs[1 - place], known[place][0]
            for table, keeper in (self._floors, "maximum"), (self._ceilings, "minimum"):
                base, scale, offset = table.get(other, Linear(other))
                if step.kind in ("add", "subtract"):
                    shift = fixed if step.kind == "add" else -fixed
                    table[number] = Linear(base, scale, offset + shift)
                elif step.kind == "multiply" and fixed > 0:
                    table[number] = Linear(base, scale * fixed, offset * fixed)
                elif step.kind == keeper:
                    table[number] = Linear(base, scale, offset)
            return

    def most_apart(self, low: int, high: int) -> int | None:
        """A bound on the step ``high`` less the step ``low``, if they move together."""
        floor, ceiling = self._floors.get(low, Linear(low)), self._ceilings.get(high, Linear(high))
        return ceiling.offset - floor.offset if floor[:2] == ceiling[:2] else None

    def widest(self, low: int, high: int, nodes: Sequence[Any]) -> int | None:
        """Like `most_apart`, also for ends like ``i - w`` and ``i``, where ``w`` is bounded."""
        pairs = itertools.product(self._limits(low, 0, nodes), self._limits(high, 1, nodes))
        return min((top - bottom for (x, bottom), (y, top) in pairs if x == y), default=None)

    def _limits(self, number: int, side: int, nodes: Sequence[Any]) -> list[tuple[Any, int]]:
        """Multiples of steps, each with an offset, that this one is at least (0) or at most (1)."""
        base, scale, offset = (self._floors, self._ceilings)[side].get(number, Linear(number))
        found, step = [((base, scale), offset)], nodes[base].step
        if scale == 1 and step.kind in ("add", "subtract"):
            is_sum = step.kind == "add"
            for term, other in (step.inputs, step.inputs[::-1])[: 1 + is_sum]:
                bounds = self.of(other, step.dtype)
                shift = offset + (bounds[side] if is_sum else -bounds[1 - side])
                own = (self._floors, self._ceilings)[side].get(term, Linear(term))
                found.append((own[:2], own.offset + shift))
        return found

    def apart(self, low: int, high: int) -> int | None:
        """Their difference, if it is always the same."""
        if low == high:
            return 0
        most, least = self.most_apart(low, high), self.most_apart(high, low)
        return most if least is not None and most == -least else None


def _hull(*numbers: int) -> Bounds:
    return min(numbers), max(numbers)


def _bounds(step: Step, inputs: list[Step], known: list[Any]) -> Bounds | None:
    if step.kind in ("positions", "argsort"):
        return 0, max(step.shape[-1] - 1, 0)
    if step.kind in ("argmax", "argmin"):
        return 0, inputs[0].shape[-1] - 1
    if not known or None in known:
        return None
    (low, high), (other_low, other_high) = known[0], known[-1]
    match step.kind:
        case "add":
            return low + other_low, high + other_high
        case "subtract":
            return low - other_high, high - other_low
        case "multiply":
            return _hull(*(x * y for x, y in itertools.product(*known)))
        case "negative":
            return -high, -low
        case "absolute":
            return max(0, low, -high), max(-low, high)
        case "maximum":
            return max(low, other_low), max(high, other_high)
        case "minimum":
            return min(low, other_low), min(high, other_high)
        case "floor_divide" if other_low > 0:
            return _hull(*(x // y for x, y in itertools.product(*known)))
        case "floor_divide":
            return _hull(low, high, -low, -high)
        case "remainder":
            return min(0, other_low + 1), max(0, other_high - 1)
        case "bitwise_and" if max(low, other_low) >= 0:
            return 0, min(most for least, most in known if least >= 0)
        case "right_shift":
            return _hull(0, low, high)
        case "left_shift" if 0 <= other_low <= other_high < 64:
            return _hull(*(x << y for x, y in itertools.product(*known)))
        case "sum" | "cumsum":
            terms = inputs[0].size // max(step.size, 1) if step.kind == "sum" else step.shape[-1]
            return _hull(low, high, low * terms, high * terms)
        case "scatter_add":
            return _hull(0, low * inputs[0].size, high * inputs[0].size)
        case "prod" | "cumprod" if -1 <= low <= high <= 1:
            return min(low, 0), 1
        case "where":
            return _hull(*known[1], *known[2])
        case "put":
            return _hull(*known[0], *known[1])
        case "concatenate":
            return _hull(*itertools.chain(*known))
        case "astype" | "take" | "reshape" | "sort" | "max" | "min":
            return low, high
    return (low, high) if step.kind in KINDS and KINDS[step.kind].family == "view" else None
