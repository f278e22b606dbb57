"""The lanes of a kernel and what it unrolls, as measured on Zen 1, 3 and 5 and on Ice Lake."""

from __future__ import annotations

import functools

from dasklinalg._codegen.lanes import large_products
from dasklinalg._codegen.lanes.numbers import Target
from dasklinalg._codegen.llvm.cpu import host
from dasklinalg._ir import costs
from dasklinalg._ir.costs import ITERATIVE
from dasklinalg._ir.graph import Graph, bytes_of
from dasklinalg._ir.operations import Problem
from dasklinalg._ir.program import Program
from dasklinalg._runtime.backends.simd.light_work import is_read_in_place
from dasklinalg._runtime.backends.simd.rows import RowKernel
from dasklinalg._runtime.backends.simd.workspace import lane_bytes

MOST_LANES = 64
#: Of one number in all lanes. They share the way into Python, which takes microseconds.
_BYTES_CALLED_BACK = 256
#: Tracing and compiling take 30 to 65 microseconds for each on Zen 3.
MOST_INSTRUCTIONS = 130_000
_FEW_ENTRIES = 24
_FEW_NUMBERS, _MOST_CODE_OF_A_RECURRENCE = 4, 8000
#: Of the workspace of a pack, unless it has one lane. Each thread has its own.
_MOST_PACK_BYTES = 1 << 24
#: Blocks of such items often have too few to fill a pack, so they are worth another kernel.
_BYTES_OF_A_LONG_ITEM = 1 << 15


def target(has_slow_divider: bool | None = None) -> Target:
    is_slow = host().is_recent_intel if has_slow_divider is None else has_slow_divider
    register_bytes = host().register_count * host().vector_bytes
    return Target(register_bytes, host().vector_bytes, is_slow, host().has_fma)


def _registers(problem: Problem) -> int:
    """Several registers per number hide the latency of roots and quotients, if the cache allows."""
    rows, columns = problem.shape_of(problem.operands[0])
    entries = rows * columns * (2 if problem.dtype.kind == "c" else 1)
    if problem.name in ITERATIVE and not problem.has_vectors:
        return 4 if entries <= (32 * 32 if host().register_count == 32 else 4 * 4) else 2
    if problem.name in ITERATIVE:
        return 2 if entries <= (20 * 20 if host().is_recent_intel else 32 * 32) else 1
    if problem.name in ("scaled_qr", "project"):
        return 2 if entries <= 32 * 32 else 1
    if problem.name in costs.BANDED:  # Its window must stay in the registers.
        return 1
    is_unrolled = costs.unrolled_axes(problem).issuperset(problem.operands[0].axes)
    is_mid_sized = entries <= 16 * 16 and not is_unrolled
    return 2 if is_mid_sized and problem.dtype.kind == "f" and not host().is_recent_intel else 1


@functools.lru_cache(maxsize=256)
def lane_count(graph: Graph, shared: frozenset[int] = frozenset()) -> int:
    """``shared`` are the numbers of the operands that all items have in common."""
    if graph.has_loop and is_mostly_large_products(graph, shared):
        return 1
    common = graph.steps_on(shared)
    calls = [step for i, step in enumerate(graph.steps) if step.kind == "call" and i not in common]
    problems = [step.detail for step in calls if common.isdisjoint(step.inputs[:2])]
    deciding = [p for p in problems if p.name in (*ITERATIVE, "scaled_qr")] or problems
    # With a shared factor, a lane holds only a right side, and each entry loaded serves them all.
    for_right_sides = 4 if any(step.detail.name == "project" for step in calls) else 2
    registers = min(map(_registers, deciding), default=for_right_sides if calls else 1)
    if graph.has_loop:
        registers = 2 if _loops_over_few_numbers(graph) else 1
    if any(callback.role != "library" for callback in graph.callbacks):
        registers = _BYTES_CALLED_BACK // host().vector_bytes
    itemsize = usual_itemsize(graph)
    # What the other steps hold must stay in the cache too.
    while registers > 1 and costs.peak_bytes(graph, shared) // itemsize * registers > 16384:
        registers //= 2
    lanes = registers * host().vector_bytes // itemsize
    while lanes > 1 and not _has_room(graph, shared, lanes):
        lanes //= 2
    return lanes


def takes_one_lane(graph: Graph, shared: frozenset[int], count: int) -> bool:
    """For a block of so many items, each in one piece."""
    is_long = bytes_of(x for x in graph.operands if x.detail not in shared) >= _BYTES_OF_A_LONG_ITEM
    is_sparse = is_long and 2 * count <= lane_count(graph, shared)
    return is_sparse or is_read_in_place(graph, shared)


def is_mostly_large_products(graph: Graph, shared: frozenset[int] = frozenset()) -> bool:
    """Of matrices that the items do not share, with vectors."""
    common, in_bodies, in_products = graph.steps_on(shared), 0, 0
    varying = (step.size for i, step in enumerate(graph.steps) if i not in common)
    largest = max(varying, default=0)
    for own in graph.every_graph():
        for step in own.steps if own is not graph else ():
            inputs = own.inputs_of(step)
            in_bodies += (work := costs.own_work(own, step))
            place = large_products.matrix_of(step, inputs)
            in_products += work if place is not None and inputs[place].size <= largest else 0
    return 4 * in_products > 3 * in_bodies


def _loops_over_few_numbers(graph: Graph) -> bool:
    """A recurrence waits for its own results. A loop over arrays has other entries to work on
    meanwhile, and loses more by lanes that idle and registers that spill."""
    bodies = (step.detail for step in graph.every_step() if step.kind == "loop")
    return costs.total_code(graph) <= _MOST_CODE_OF_A_RECURRENCE and all(
        step.kind != "call" and costs.traversed(step, own.inputs_of(step)).size <= _FEW_NUMBERS
        for body in bodies
        for own in body.every_graph()
        for step in own.steps
        if costs.own_work(own, step)
    )


def usual_itemsize(graph: Graph) -> int:
    floats = [step for step in graph.steps if step.dtype.kind in "fc"]
    in_single = sum(step.size for step in floats if step.dtype.char in "fF")
    return 4 if 2 * in_single > sum(step.size for step in floats) else 8


def _has_room(graph: Graph, shared: frozenset[int], lanes: int) -> bool:
    room = _MOST_PACK_BYTES // lanes
    # Most graphs would fit if they stored every step, and so are spared the exact count.
    is_small = sum(step.size * max(step.dtype.itemsize, 4) for step in graph.every_step()) <= room
    return is_small or lane_bytes(graph, shared) <= room


@functools.lru_cache(maxsize=256)
def most_unrolled(graph: Graph) -> int:
    """Entries of one array. Larger arrays do not stay in registers anyway, so a long function saves
    its compile time there."""
    is_long = costs.total_code(graph) > MOST_INSTRUCTIONS // 2
    if is_long and any(map(costs.is_among_many, graph.problems)):
        return _FEW_NUMBERS
    return _FEW_ENTRIES if is_long else costs.MOST_UNROLLED_ENTRIES


def row_kernel(program: Program, is_shared: bool = False) -> RowKernel | None:
    return RowKernel.of(program.as_traced.sole_call, program.graph, target(), is_shared)
