"""Whether a block in host memory is worth taking to the GPU.

The GPU's times are estimates, hence the wide margin.
"""

from __future__ import annotations

from dasklinalg._ir import costs
from dasklinalg._ir.graph import bytes_of
from dasklinalg._ir.program import Program
from dasklinalg._runtime.backends.cuda import thresholds

#: The CPU must be expected to take this many times as long as the way to the GPU and back.
MARGIN = 3
#: From pageable memory over PCIe, of which 17 to 19 have been published for its fourth generation.
BYTES_PER_NANOSECOND = 12
#: Python's part of a block: for our own kernel, and for each call and other step of array code.
KERNEL_NANOSECONDS = 100_000
_CALL_NANOSECONDS, _STEP_NANOSECONDS = 1_000_000, 20_000
#: A smaller matrix cannot occupy a GPU by itself.
_LEAST_LOOPED_SIZE = 256


def repays_transfer(
    program: Program, count: int, shared: frozenset[int], with_kernels: bool
) -> bool:
    graph = program.graph
    varying = (step for step in program.operands if step.detail not in shared)
    moved = count * (bytes_of((*varying, *program.outputs)) + 4)
    moved += bytes_of(program.operands[number] for number in shared)
    saved = count * costs.nanoseconds(graph, shared if count > 1 else frozenset()) / MARGIN
    saved -= moved / BYTES_PER_NANOSECOND
    if saved < KERNEL_NANOSECONDS:
        return False
    if with_kernels and thresholds.has_kernel(graph):
        return True
    if any(
        p.order < _LEAST_LOOPED_SIZE and thresholds.would_loop(p, count) for p in graph.problems
    ):
        return False
    return saved > _CALL_NANOSECONDS * len(graph.problems) + _STEP_NANOSECONDS * len(graph.steps)
