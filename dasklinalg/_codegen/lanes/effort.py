"""Estimates of how much code a graph becomes and of how long it runs, in instructions."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Hashable

from dasklinalg._codegen.lanes.sizes import ITERATIVE, MOST_UNROLLED_ENTRIES, Sizes, unrolled_axes
from dasklinalg._ir.graph import Graph, Step
from dasklinalg._ir.kinds import KINDS

#: Long chains of small steps take LLVM longer than their instructions would say.
_STEP_COST = 8
#: A step that comes again is compiled once if that saves this many instructions.
_WORTH_A_SUBROUTINE = 3000
#: An iteration takes up to this many times as long as an elimination.
_SWEEPS = 16
_LOOPS_OF_A_SORT = 4


def _step_cost(graph: Graph, step: Step, most_entries: int = MOST_UNROLLED_ENTRIES) -> int:
    inputs = [graph.steps[i] for i in step.inputs]
    is_complex = any(x.dtype.kind == "c" for x in (step, *inputs))
    if step.kind == "call":
        problem = step.detail
        unrolled = max((problem.sizes[axis] for axis in unrolled_axes(problem)), default=0)
        looped = 2000 if len(unrolled_axes(problem)) < len(problem.sizes) else 0
        return (
            (300 + looped + 25 * unrolled**3)
            * (3 if problem.name in ITERATIVE else 1)
            * (1 + is_complex)
        )
    if step.body:
        return instructions(step.body, most_entries=most_entries) + 100 * len(step.body.results)
    if step.kind == "matmul":
        return 6 * min(math.prod(step.shape[-2:]) * inputs[0].shape[-1], 200) * (1 + 2 * is_complex)
    if step.kind in ("literal", "constant", "pick") or KINDS[step.kind].family == "view":
        return 2
    largest = _largest_array(graph, step)
    loops = Sizes({}, most_entries).unrolled(largest.shape)
    entries = math.prod(itertools.compress(largest.shape, loops))
    cost = KINDS[step.kind].entry_cost(is_complex)
    return min(entries * (cost + 6), max(cost, 1000)) + (40 if entries < largest.size else 0)


def _largest_array(graph: Graph, step: Step) -> Step:
    """Of those whose entries the step goes through."""
    inputs = graph.inputs_of(step)
    sized = {"take": [step], "put": inputs[1:2]}.get(step.kind, [step, *inputs])
    return max(sized, key=lambda x: x.size)


def loop_count(graph: Graph, most_entries: int) -> int:
    """How many loops the steps on whole arrays become. Elementwise steps fuse with those."""
    sizes = Sizes({}, most_entries)
    return sum(
        _LOOPS_OF_A_SORT if step.kind in ("sort", "argsort") else 1
        for own in graph.every_graph()
        for step in own.steps
        if step.kind == "matmul" or (KINDS[step.kind].family == "whole" and step.kind != "reshape")
        if not all(sizes.unrolled(_largest_array(own, step).shape))
    )


def running_time(graph: Graph, step: Step) -> int:
    """For one pack, and rather too long than too short. A body's steps count for themselves."""
    if step.body:
        return 0
    work = step.work(graph.inputs_of(step))
    if step.kind != "call":
        return work
    sweeps = _SWEEPS if step.detail.name in ITERATIVE else 1
    return work * sweeps * (4 if step.detail.dtype.kind == "c" else 1)


def signature(graph: Graph, step: Step) -> Hashable:
    return step.kind, step.detail, step.dtype, *(graph.steps[i].shape for i in step.inputs)


def _repeated(graph: Graph) -> dict[Hashable, tuple[int, int]]:
    """How often each large step comes, and its cost."""
    large = [step for step in graph.steps if step.kind in ("call", "matmul")]
    counts = Counter(signature(graph, step) for step in large)
    examples = {signature(graph, step): step for step in large}
    return {key: (count, _step_cost(graph, examples[key])) for key, count in counts.items()}


def subroutines(graph: Graph) -> set[Hashable]:
    """The signatures of the steps that are compiled once and called."""
    repeated = _repeated(graph).items()
    return {
        key for key, (count, cost) in repeated if (count - 1) * (cost - 300) > _WORTH_A_SUBROUTINE
    }


def instructions(
    graph: Graph, with_subroutines: bool = True, most_entries: int = MOST_UNROLLED_ENTRIES
) -> int:
    repeated, outlined = _repeated(graph), subroutines(graph) if with_subroutines else ()
    saved = sum((repeated[key][0] - 1) * (repeated[key][1] - 300) for key in outlined)
    return sum(_STEP_COST + _step_cost(graph, step, most_entries) for step in graph.steps) - saved
