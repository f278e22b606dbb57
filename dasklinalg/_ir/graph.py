"""The traced graph: all that a lowering needs to know about the work for one item."""

from __future__ import annotations

import hashlib
import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._ir.callbacks import Callback
from dasklinalg._ir.operations import Problem

Shape = tuple[int, ...]


class Line(NamedTuple):
    """Of a user's source."""

    file: str
    number: int

    def __str__(self) -> str:
        return f'File "{self.file}", line {self.number}'


class Reach(NamedTuple):
    """Where an entry of a part lies along one axis of the whole.

    That is ``start + step * index[axis]``, plus the entry of an input if ``is_indexed``.
    """

    start: int
    step: int = 0
    axis: int | None = None
    is_indexed: bool = False

    def ends(self, shape: Sequence[int]) -> list[int]:
        """The least and the greatest place for a part of this shape, without the input."""
        strides_taken = 0 if self.axis is None else shape[self.axis] - 1
        return sorted((self.start, self.start + self.step * strides_taken))


class Step(NamedTuple):
    #: A key of `KINDS`.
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

    @property
    def body(self) -> Graph | None:
        return self.detail if isinstance(self.detail, Graph) else None


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """The first steps are the operands. The last result of a whole job is its info code."""

    steps: tuple[Step, ...]
    results: tuple[int, ...]
    #: Where a user's function asked for each step. They make no graph differ from another.
    lines: tuple[Line | None, ...] = ()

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
        """Those in loops and branches too."""
        return (step for graph in self.every_graph() for step in graph.steps)

    def every_graph(self) -> Iterator[Graph]:
        yield self
        for body in self._bodies:
            yield from body.every_graph()

    @cached_property
    def _bodies(self) -> tuple[Graph, ...]:
        return tuple(step.body for step in self.steps if step.body)

    def line_of(self, place: int | None) -> Line | None:
        """Of the step at this place in `every_step`."""
        lines = (graph.lines or (None,) * len(graph.steps) for graph in self.every_graph())
        return None if place is None else [*itertools.chain(*lines)][place]

    def inputs_of(self, step: Step) -> list[Step]:
        return [self.steps[number] for number in step.inputs]

    @cached_property
    def has_loop(self) -> bool:
        return any(step.kind == "loop" for step in self.every_step())

    @cached_property
    def problems(self) -> tuple[Problem, ...]:
        return tuple(step.detail for step in self.every_step() if step.kind == "call")

    @cached_property
    def callbacks(self) -> tuple[Callback, ...]:
        return tuple(step.detail for step in self.every_step() if step.kind == "callback")

    @cached_property
    def calls_python(self) -> bool:
        """Whether a user's function runs, which may notice each item and the order of them."""
        return not all(callback.is_pure for callback in self.callbacks)

    @cached_property
    def sole_call(self) -> Problem | None:
        """If the graph has no step but one call, with its operands and its results."""
        steps = [step for step in self.steps if step.kind not in ("operand", "pick")]
        return steps[0].detail if [step.kind for step in steps] == ["call"] else None

    @cached_property
    def pivots(self) -> frozenset[int]:
        """The operands that a call takes for pivots as they are, with no step that checks them."""
        return frozenset(
            number
            for step in self.steps
            if step.kind == "call"
            for number, field in zip(step.inputs, step.detail.operands, strict=True)
            if field.holds_pivots and self.steps[number].kind == "operand"
        )

    def steps_on(self, operands: Collection[int]) -> frozenset[int]:
        """The steps that depend on no operands but these."""
        found: set[int] = set()
        for number, step in enumerate(self.steps):
            if step.kind == "each_item":
                continue
            if number in operands if step.kind == "operand" else found.issuperset(step.inputs):
                found.add(number)
        return frozenset(found)


def bytes_of(steps: Iterable[Step]) -> int:
    return sum(step.nbytes for step in steps)
