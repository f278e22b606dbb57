"""This back end's choices, measured on Zen 3, Zen 5 and Ice Lake."""

from __future__ import annotations

import functools

from dasklinalg._codegen.lanes import effort
from dasklinalg._codegen.lanes.numbers import Target
from dasklinalg._codegen.lanes.sizes import ITERATIVE, MOST_UNROLLED_ENTRIES, unrolled_axes
from dasklinalg._codegen.llvm.cpu import host
from dasklinalg._ir.graph import Graph
from dasklinalg._ir.operations import Problem
from dasklinalg._ir.program import Program
from dasklinalg._runtime.backends import REPRODUCIBLE_SIZE
from dasklinalg._runtime.backends.simd.rows import RowKernel

MOST_LANES = 64

#: The largest ``min(m, n)`` at which the kernels beat LAPACK, with 128-bit and with wider
#: vectors. Where that is the kernels' own limit, they are still well ahead there.
_CROSSOVER = (96, 128)
_PRODUCT_CROSSOVER = (16, 128)
_NORM_CROSSOVER = (4, 128)
#: With 256-bit vectors, BLAS beats lanes on a shared triangle beyond this order.
_SHARED_TRIANGLE_CROSSOVER = 200

#: Tracing and compiling take 30 to 65 microseconds for each on Zen 3.
_MOST_INSTRUCTIONS = 130_000
#: LLVM's time grows as the square of their number, to about as much.
_MOST_LOOPS = 1000
_FEW_ENTRIES = 24
#: Beyond this, the values of a pack take more than 16 MiB or so.
_MOST_PEAK_BYTES = 1 << 21
MOST_PEAK_BYTES_OF_LOOPS = 1 << 25


def target(has_slow_divider: bool | None = None) -> Target:
    is_slow = host().is_recent_intel if has_slow_divider is None else has_slow_divider
    return Target(host().register_count * host().vector_bytes, host().vector_bytes, is_slow)


def _registers(problem: Problem) -> int:
    """Several registers per number hide the latency of roots and quotients, if the cache allows."""
    rows, columns = problem.shape_of(problem.operands[0])
    entries = rows * columns * (2 if problem.dtype.kind == "c" else 1)
    has_vectors = any(len(field.axes) == 2 for field in problem.outputs)
    if problem.name in ITERATIVE and not has_vectors:
        return 4 if entries <= (32 * 32 if host().register_count == 32 else 4 * 4) else 2
    if problem.name in ITERATIVE:
        return 2 if entries <= (20 * 20 if host().is_recent_intel else 32 * 32) else 1
    if problem.name in ("scaled_qr", "project"):
        return 2 if entries <= 32 * 32 else 1
    is_unrolled = unrolled_axes(problem).issuperset(problem.operands[0].axes)
    is_mid_sized = entries <= 16 * 16 and not is_unrolled
    return 2 if is_mid_sized and problem.dtype.kind == "f" and not host().is_recent_intel else 1


@functools.lru_cache(maxsize=256)
def lane_count(graph: Graph, shared: frozenset[int] = frozenset()) -> int:
    """``shared`` are the numbers of the operands that all matrices have in common."""
    common = graph.steps_on(shared)
    calls = [step for i, step in enumerate(graph.steps) if step.kind == "call" and i not in common]
    problems = [step.detail for step in calls if common.isdisjoint(step.inputs[:2])]
    deciding = [p for p in problems if p.name in (*ITERATIVE, "scaled_qr")] or problems
    # With a shared factor, a lane holds only a right side, and each entry loaded serves them all.
    for_right_sides = 4 if any(step.detail.name == "project" for step in calls) else 2
    registers = min(map(_registers, deciding), default=for_right_sides if calls else 1)
    if graph.has_loop:
        registers = 1  # More lanes would wait longer for the slowest.
    floats = [step for step in graph.steps if step.dtype.kind in "fc"]
    in_single = sum(step.size for step in floats if step.dtype.char in "fF")
    itemsize = 4 if 2 * in_single > sum(step.size for step in floats) else 8
    # What the other steps hold must stay in the cache too.
    while registers > 1 and graph.peak_bytes(shared) // itemsize * registers > 16384:
        registers //= 2
    return registers * host().vector_bytes // itemsize


@functools.lru_cache(maxsize=256)
def most_unrolled(graph: Graph) -> int:
    """Entries of one array. Larger arrays do not stay in registers anyway, so a long function saves
    its compile time there."""
    is_long = effort.instructions(graph) > _MOST_INSTRUCTIONS // 2
    return _FEW_ENTRIES if is_long else MOST_UNROLLED_ENTRIES


def has_row_kernel(program: Program) -> bool:
    return program.is_one_operation and bool(RowKernel.of(program.name, program.graph, target()))


def loses_if_shared(program: Program) -> bool:
    """Of a program with a row kernel: whether BLAS is faster if its first operand is shared."""
    order = program.graph.operands[0].shape[0]
    stays_in_rows = RowKernel.of(program.name, program.graph, target(), is_shared=True)
    return not stays_in_rows and host().vector_bytes < 64 and order > _SHARED_TRIANGLE_CROSSOVER


def is_affordable(program: Program) -> bool:
    return _judged(program.graph, program.is_one_operation)[2]


def beats_lapack(program: Program, count: int) -> bool:
    order, crossover, is_affordable = _judged(program.graph, program.is_one_operation)
    if order > REPRODUCIBLE_SIZE and count < lane_count(program.graph):
        return False  # Idle lanes cost as much as busy ones.
    return is_affordable and order <= crossover


@functools.lru_cache(maxsize=256)
def _judged(graph: Graph, is_one_operation: bool) -> tuple[int, int, bool]:
    """The order of the graph's matrices, its crossover, and whether its kernel is affordable."""
    products = [
        own.steps[step.inputs[0]].shape[-2:]
        for own in graph.every_graph()
        for step in own.steps
        if step.kind == "matmul"
    ]
    order = max([*(problem.order for problem in graph.problems), *map(min, products)], default=1)
    narrow, wide = _CROSSOVER
    if is_one_operation and not graph.problems:
        # A product with few columns is as cheap as one with few rows.
        order = min(min(operand.shape) for operand in graph.operands)
        narrow, wide = _PRODUCT_CROSSOVER if products else _NORM_CROSSOVER
    is_affordable = (
        effort.instructions(graph, most_entries=most_unrolled(graph)) <= _MOST_INSTRUCTIONS
    )
    is_affordable &= effort.loop_count(graph, most_unrolled(graph)) <= _MOST_LOOPS
    most_bytes = MOST_PEAK_BYTES_OF_LOOPS if graph.has_loop else _MOST_PEAK_BYTES
    is_affordable &= is_one_operation or graph.peak_bytes() <= most_bytes
    return order, narrow if host().vector_bytes == 16 else wide, is_affordable
