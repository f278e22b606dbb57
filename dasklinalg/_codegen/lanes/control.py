"""Loops and branches, which a pack takes as long as one of its lanes needs them."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dasklinalg._codegen.lanes import refill, spans
from dasklinalg._codegen.lanes.arrays import LaneArray
from dasklinalg._codegen.lanes.divergence import Refill
from dasklinalg._codegen.lanes.entries import Computed, Entries, Stored, held
from dasklinalg._codegen.lanes.fallback import collecting_unfinished, fall_back
from dasklinalg._codegen.lanes.functions.table import number, select
from dasklinalg._codegen.lanes.integers import LaneInteger
from dasklinalg._codegen.lanes.numbers import Mask
from dasklinalg._codegen.lanes.storage import Storage
from dasklinalg._codegen.llvm.builder import Cell, at_run_time, repeat, when
from dasklinalg._codegen.llvm.pauses import pause_if_due
from dasklinalg._ir.costs import LONGEST_WHOLE_AXIS
from dasklinalg._ir.graph import Graph

#: Traces a body for its operands, with a storage of its own, and gives its results.
Evaluate = Callable[[Storage, Sequence[Entries]], list[Entries]]

_COUNTER = np.dtype(np.int64)
#: A costlier formula is not written out again in each iteration.
_CHEAP = 2


@dataclass(frozen=True, eq=False)
class Choice(Computed):
    """One of two arrays in memory, as each lane's condition says."""

    condition: Mask
    options: Sequence[Entries]


def _if_changed(new: Entries, old: Entries) -> Iterator[None]:
    """An array that a loop replaces only now and then is not written in the other iterations."""

    def differs(x: Entries) -> Mask:
        if isinstance(x, Choice):
            return select(x.condition, *map(differs, x.options))
        return Mask.none() if x is old else ~Mask.none()

    return when(differs(new).any() if isinstance(new, Choice) else True)


def _reads_elsewhere(new: Entries, old: Entries, changing: set[LaneArray]) -> bool:
    """Whether it reads the state, other than to keep an entry of ``old`` in its place."""
    if isinstance(new, Choice):
        return any(_reads_elsewhere(x, old, changing) for x in new.options)
    return new is not old and not changing.isdisjoint(new.buffers)


class _Variable:
    """What a body leaves behind: a number in a register, or an array in the outer storage."""

    def __init__(self, start: Entries) -> None:
        self._dtype = start.dtype
        self.array = start if start.shape and isinstance(start, Stored) else None
        self._cell = None if self.array else Cell(start.at(()))

    @property
    def value(self) -> Entries:
        return self.array or held(self._cell.value, self._dtype)  # type: ignore[union-attr]

    @property
    def belonging(self) -> refill.Belonging:
        return self.array or self._cell  # type: ignore[return-value]

    def set(self, storage: Storage, x: Entries) -> None:
        if self._cell:
            self._cell.value = x.at(())
        elif self.array and x is not self.array:
            storage.fill(self.array, x)


def loop(
    storage: Storage,
    body: Graph,
    inputs: Sequence[Entries],
    evaluate: Evaluate,
    plan: Refill | None,
) -> list[Entries]:
    """The arrays among the first inputs are the loop's to write to."""
    state = [_Variable(x) for x in inputs[: len(body.results)]]
    fixed = [spans.kept(storage, x) if x.cost > _CHEAP else x for x in inputs[len(state) :]]
    changing = {x.array.array for x in state if x.array}
    # Items that change lanes are at different iterations.
    iteration: Cell[Any] = Cell(LaneInteger.of(0, _COUNTER) if plan else at_run_time(0))

    def going() -> Mask:
        return state[0].value.at(())

    own = [iteration, *(x.belonging for x in state)]
    for _ in refill.rounds(storage, going, own, plan) if plan else repeat(lambda: going().any()):
        inner, before = Storage(storage.workspace, storage.sizes), [x.value for x in state]
        inner.lent = changing
        counter = iteration.value if plan else LaneInteger.of(iteration.value, _COUNTER)
        with _taken_by(going()), refill.carrying([iteration] if plan else []):
            found = evaluate(inner, [held(counter, _COUNTER), *before, *fixed])
            ends = list(found)
            for i, (new, old) in enumerate(zip(found, before, strict=True)):
                if new.shape and _reads_elsewhere(new, old, changing):
                    for _ in _if_changed(new, old):
                        ends[i] = inner.copy(new)
            for variable, end, new, old in zip(state, ends, found, before, strict=True):
                for _ in _if_changed(new, old):
                    variable.set(inner, end)
        iteration.value = iteration.value.combined("add", 1) if plan else iteration.value + 1
        pause_if_due()
    return [x.value for x in state]


def branch(
    storage: Storage,
    body: Graph,
    inputs: Sequence[Entries],
    evaluate: Evaluate,
    plan: Refill | None,
) -> list[Entries]:
    condition, results = Cell(inputs[0].at(())), list[_Variable | spans.BranchResult]()
    for step in (body.steps[i] for i in body.results):
        if max(step.shape, default=0) > LONGEST_WHOLE_AXIS:
            results.append(spans.BranchResult(storage.empty(step.shape, step.dtype)))
            continue
        zero = held(number(0, step.dtype), step.dtype)
        results.append(_Variable(storage.empty(step.shape, step.dtype) if step.shape else zero))
        # What cannot stay in registers keeps what its memory held, if the branch is skipped.
        if step.shape and all(isinstance(n, int) for n in storage.sizes.loops(step.shape)):
            zeros = Computed(step.shape, step.dtype, lambda index, zero=zero: zero.at(()))  # type: ignore[misc]
            results[-1].set(storage, zeros)
    once = plan and refill.rounds(storage, lambda: condition.value, [condition], plan)
    for _ in once or when(condition.value.any()):
        inner = Storage(storage.workspace, storage.sizes)
        with _taken_by(condition.value):
            for variable, new in zip(results, evaluate(inner, inputs[1:]), strict=True):
                variable.set(inner, new)
        condition.value = Mask.none()
    return [x.value for x in results]


@contextlib.contextmanager
def _taken_by(mask: Mask) -> Iterator[None]:
    """Around a body, in which only these lanes may fall back."""
    takers = Cell(mask)
    with collecting_unfinished() as unfinished, refill.carrying([takers]):
        yield
    fall_back(unfinished.value & takers.value)
