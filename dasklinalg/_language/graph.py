"""The recorded graph: all that a lowering needs to know about the work for one matrix.

==========================  =======================================================================
Kind of step                What it gives, and its detail
==========================  =======================================================================
operand, constant           The operand or constant of that number.
literal                     That number, compiled in.
positions                   ``arange(length)``.
NumPy's name of a ufunc     That ufunc, on inputs that have its dtypes and broadcast.
where, real, imag, astype   As in NumPy.
complex                     The complex number of two parts.
scale, unscale, ldexp       Each part times a real, over a real, or times two to a real's power.
exponent                    ``floor(log2(x))`` of a normal positive ``x``, as a real.
blank                       ``where(failed, filling, x)``, for the output of an operation.
slice                       Detail: ``(start, step)`` per axis. Step 0 drops the axis, and a
                            negative start counts from the end.
reshape, broadcast          The input in the step's shape.
transpose, concatenate      Detail: the order of the axes; the axis.
diagonal                    Of the last two axes.
take                        The entries of a vector that a constant of integers names.
sum, prod, max, min         Over as many trailing axes as the detail says.
largest                     Likewise the largest real or imaginary part: finite only if all are.
argmax, argmin, cumsum,     Along the last axis.
sort
matmul                      Of two stacks of floating matrices with the same leading axes.
alike                       Its input, which is often the same for all matrices of a slab.
call                        Detail: a `Problem`. Gives its outputs and then its info code.
repeat                      Detail: a graph. The inputs are a count and that graph's operands, of
                            which its results replace the first, as often as the count says.
pick                        The result of that number, of a call or a repeat.
==========================  =======================================================================
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._language.problem import Problem

Shape = tuple[int, ...]


class Step(NamedTuple):
    kind: str
    #: The numbers of earlier steps.
    inputs: tuple[int, ...]
    shape: Shape
    dtype: np.dtype[Any]
    detail: Any = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """The first steps are the operands. The last result of a whole job is its info code."""

    steps: tuple[Step, ...]
    results: tuple[int, ...]

    @cached_property
    def fingerprint(self) -> str:
        rows = [(*step[:3], step.dtype.char, step.detail) for step in self.steps]
        return hashlib.sha256(repr((rows, self.results)).encode()).hexdigest()

    def __repr__(self) -> str:
        return f"Graph({self.fingerprint})"

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Graph) and self.fingerprint == other.fingerprint

    @cached_property
    def operands(self) -> tuple[Step, ...]:
        return tuple(step for step in self.steps if step.kind == "operand")

    @cached_property
    def outputs(self) -> tuple[Step, ...]:
        """The results but for the info code."""
        return tuple(self.steps[number] for number in self.results[:-1])

    @cached_property
    def users(self) -> tuple[tuple[int, ...], ...]:
        """For each step, the steps that take it. A result counts as taken by one after the last."""
        users: list[list[int]] = [[] for _ in self.steps]
        for number, inputs in enumerate([*(step.inputs for step in self.steps), self.results]):
            for taken in dict.fromkeys(inputs):
                users[taken].append(number)
        return tuple(map(tuple, users))

    def every_step(self) -> Iterator[Step]:
        """Those of the graphs that are repeated too."""
        for step in self.steps:
            yield step
            if step.kind == "repeat":
                yield from step.detail.every_step()

    @cached_property
    def problems(self) -> tuple[Problem, ...]:
        return tuple(step.detail for step in self.every_step() if step.kind == "call")

    def steps_on(self, operands: Collection[int]) -> frozenset[int]:
        """The steps that depend on no operands but these."""
        found: set[int] = set()
        for number, step in enumerate(self.steps):
            if number in operands if step.kind == "operand" else found.issuperset(step.inputs):
                found.add(number)
        return frozenset(found)

    def peak_bytes(self, shared: Collection[int] = ()) -> int:
        """The most that the values of one matrix take at a time, but for those that all share."""
        common, live, peak = self.steps_on(shared), 0, 0
        for number, step in enumerate(self.steps):
            live += 0 if number in common else step.nbytes
            peak = max(peak, live)
            ended = (i for i in set(step.inputs) - common if self.users[i][-1] == number)
            live -= sum(self.steps[i].nbytes for i in ended)
        return peak


def pruned(steps: Sequence[Step], results: Sequence[int]) -> Graph:
    """The graph of the operands and of the steps that the results need."""
    needed = set(results)
    for number in reversed(range(len(steps))):
        if number in needed or steps[number].kind == "operand":
            needed.update(steps[number].inputs, [number])
    numbers = {old: new for new, old in enumerate(sorted(needed))}
    kept = (
        Step(kind, tuple(numbers[i] for i in inputs), shape, dtype, detail)
        for kind, inputs, shape, dtype, detail in map(steps.__getitem__, numbers)
    )
    return Graph(tuple(kept), tuple(numbers[result] for result in results))
