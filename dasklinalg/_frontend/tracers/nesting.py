"""From the flat list of traced steps to a graph, with a graph inside each loop and branch."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from dasklinalg._frontend.tracers.scopes import Scope
from dasklinalg._frontend.tracers.trace import Trace, the_trace
from dasklinalg._ir import costs
from dasklinalg._ir.graph import Graph, Line, Step

#: Steps that take fewer instructions than this are not worth a jump.
_WORTH_SKIPPING = 60


class Body(NamedTuple):
    """The detail of a loop while it is traced. Its inputs are where the state starts."""

    scope: Scope
    iteration: int
    #: The steps that stand for the state at the start of an iteration, and that give it at its end.
    before: tuple[int, ...]
    after: tuple[int, ...]


class _Pending(NamedTuple):
    """A step, whose inputs are still the trace's numbers."""

    number: int
    step: Step
    mask: int | None = None
    line: Line | None = None


def graph_of(trace: Trace, results: Sequence[int]) -> Graph:
    """The graph of the operands and of the steps that the results need."""
    operands = [i for i, entry in enumerate(trace.nodes) if entry.step.kind == "operand"]
    nesting = _Nesting(trace, results)
    graph, captured = nesting.graph(nesting.steps_of(trace.top, results), operands, results)
    assert not captured, "a step of a loop is used outside it"
    return graph


def graph_in(
    trace: Trace, scope: Scope, parameters: Sequence[int], results: Sequence[int]
) -> tuple[Graph, list[int]]:
    """The graph of one scope, and the steps from outside that it takes after its parameters."""
    nesting = _Nesting(trace, results, scope.depth)
    return nesting.graph(nesting.steps_of(scope, results), parameters, results)


def replaying(graph: Graph) -> Iterator[tuple[Step, tuple[int, ...]]]:
    """Each step with its users. Whatever is traced for it meanwhile keeps its line."""
    trace = the_trace()
    outer = trace.line
    try:
        for step, users, line in itertools.zip_longest(graph.steps, graph.users, graph.lines):
            trace.line = line or outer
            yield step, users
    finally:
        trace.line = outer


class _Nesting:
    def __init__(self, trace: Trace, results: Sequence[int], depth: int = 0) -> None:
        self._nodes, self._depth = trace.nodes, depth
        self._steps = [entry.step for entry in trace.nodes]
        #: For each loop, the places of its state that are needed.
        self._slots: dict[int, set[int]] = defaultdict(set)
        self._by_scope: dict[Scope, list[int]] = defaultdict(list)
        for number in sorted(self._needed(results)):
            self._by_scope[self._nodes[number].scope].append(number)

    def _mask(self, number: int) -> int | None:
        entry = self._nodes[number]
        return None if entry.execution_mask is entry.scope.base else entry.execution_mask.step

    def _is_outside(self, number: int) -> bool:
        return self._nodes[number].scope.depth < self._depth

    def _needed(self, results: Sequence[int]) -> set[int]:
        steps, needed, waiting = self._steps, set(), list(results)
        loops = {step.detail.scope: i for i, step in enumerate(steps) if step.kind == "loop"}

        def need_slot(loop: int, slot: int) -> None:
            self._slots[loop].add(slot)
            waiting.extend([loop, steps[loop].inputs[slot], steps[loop].detail.after[slot]])

        while waiting:
            if (number := waiting.pop()) in needed or self._is_outside(number):
                continue
            needed.add(number)
            step = steps[number]
            if step.kind == "loop":
                need_slot(number, 0)
            elif step.kind == "state":
                need_slot(loops[self._nodes[number].scope], step.detail)
            elif step.kind == "pick" and steps[step.inputs[0]].kind == "loop":
                need_slot(step.inputs[0], step.detail)
            else:
                waiting.extend(step.inputs)
            if (mask := self._mask(number)) is not None:
                waiting.append(mask)
        return needed

    def steps_of(self, scope: Scope, results: Sequence[int]) -> list[_Pending]:
        pending = []
        for number in self._by_scope[scope]:
            step = self._steps[number]
            if step.kind == "loop":
                step = self._loop(number, step)
            elif step.kind == "pick" and step.inputs[0] in self._slots:
                step = step._replace(detail=sorted(self._slots[step.inputs[0]]).index(step.detail))
            if step.kind not in ("operand", "state", "parameter"):
                pending.append(_Pending(number, step, self._mask(number), self._nodes[number].line))
        return self._with_branches(pending, results)

    def _loop(self, number: int, step: Step) -> Step:
        body, slots = step.detail, sorted(self._slots[number])
        results = [body.after[i] for i in slots]
        parameters = [body.iteration, *(body.before[i] for i in slots)]
        graph, captured = self.graph(self.steps_of(body.scope, results), parameters, results)
        return step._replace(inputs=(*(step.inputs[i] for i in slots), *captured), detail=graph)

    def _with_branches(self, pending: Sequence[_Pending], results: Sequence[int]) -> list[_Pending]:
        """Runs of steps under one execution mask become branches, which a pack can skip."""
        users = defaultdict(set, {number: {-1} for number in results})
        for one in pending:
            for taken in (*one.step.inputs, one.mask):
                users[taken].add(one.number)  # type: ignore[index]
        arranged = []
        for run in _runs(pending):
            if (mask := run[0].mask) is None or not self._needs_branch(run):
                arranged += run
                continue
            inside = {one.number for one in run}
            leaving = [one for one in run if users[one.number] - inside]
            graph, captured = self.graph(run, [], [one.number for one in leaving])
            branch = Step("branch", (mask, *captured), (), np.dtype(np.int32), graph)
            self._steps.append(branch)
            arranged.append(_Pending(number := len(self._steps) - 1, branch, line=run[0].line))
            arranged += [
                one._replace(step=Step("pick", (number,), one.step.shape, one.step.dtype, i))
                for i, one in enumerate(leaving)
            ]
        return arranged

    def _needs_branch(self, run: Sequence[_Pending]) -> bool:
        """A step at which a lane may fall back must know if the lane takes it. Those are costly,
        but for the ones on complex and unsigned numbers."""
        steps = [one.step for one in run]
        work = sum(costs.work(step, [self._steps[i] for i in step.inputs]) for step in steps)
        return work >= _WORTH_SKIPPING or any(step.dtype.kind in "cu" for step in steps)

    def graph(
        self, pending: Sequence[_Pending], parameters: Sequence[int], results: Sequence[int]
    ) -> tuple[Graph, list[int]]:
        """The graph, and the steps from outside that it takes after its parameters."""
        needed, kept = dict.fromkeys(results), []
        for one in reversed(pending):
            if one.number in needed:
                needed.update(dict.fromkeys(one.step.inputs))
                kept.append(one)
        kept.reverse()
        own = [one.number for one in kept]
        captured = sorted(needed.keys() - {*own, *parameters})
        operands = [*parameters, *captured]
        numbers = {old: new for new, old in enumerate([*operands, *own])}
        steps = [
            Step("operand", (), self._steps[old].shape, self._steps[old].dtype, new)
            for new, old in enumerate(operands)
        ]
        steps += [x.step._replace(inputs=tuple(numbers[i] for i in x.step.inputs)) for x in kept]
        lines = (*[None] * len(operands), *(one.line for one in kept))
        renumbered = tuple(numbers[i] for i in results)
        return Graph(tuple(steps), renumbered, lines if any(lines) else ()), captured


def _runs(pending: Sequence[_Pending]) -> Iterator[list[_Pending]]:
    """The steps in an order in which few that all take cut a run under one execution mask."""
    run: list[_Pending] = []
    later: list[_Pending] = []
    in_run: set[int] = set()
    in_later: set[int] = set()
    for one in pending:
        inputs = one.step.inputs
        # A test of the status is as cheap for all items, and need not end the run.
        is_test = one.step.kind in ("equal", "bitwise_and") and not one.step.shape
        if one.mask is None or (is_test and not in_later.isdisjoint(inputs)):
            # A step that works in place must stay after those that read what was there.
            is_bound = one.step.kind in ("put", "loop") or any(
                i in in_run or i in in_later for i in inputs
            )
            if run and is_bound:
                later.append(one)
                in_later.add(one.number)
            else:
                yield [one]
            continue
        if run and (one.mask != run[0].mask or not in_later.isdisjoint(inputs)):
            yield run
            yield from ([waiting] for waiting in later)
            run, later, in_run, in_later = [], [], set(), set()
        run.append(one)
        in_run.add(one.number)
    yield from [run] if run else []
    yield from ([waiting] for waiting in later)
