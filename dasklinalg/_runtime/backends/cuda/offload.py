"""Whether a block is worth moving between the host and the GPU. The figures are from an H100."""

from __future__ import annotations

from dasklinalg._ir import costs
from dasklinalg._ir.graph import Graph, Step, bytes_of
from dasklinalg._ir.program import Program
from dasklinalg._runtime.backends.cuda import thresholds

#: One core must be expected to take this many times as long as the way to the GPU and back, since
#: the threads of a worker have a core each, but share that way.
MARGIN = 2
#: From and to pageable memory, where the host's own copying sets the pace.
BYTES_PER_NANOSECOND = 6
#: Python's part of a block: for our own kernel, and for each call and other step of array code.
KERNEL_NANOSECONDS = 300_000
_CALL_NANOSECONDS, _STEP_NANOSECONDS = 2_500_000, 30_000
#: A smaller matrix cannot occupy a GPU by itself.
_LEAST_LOOPED_SIZE = 256
#: At 512 x 512, gesvd is still no faster than one core.
_LEAST_LOOPED_SIZES = dict.fromkeys(("svd", "svdvals", "scaled_svd"), 1024)


def repays_transfer(
    program: Program, count: int, shared: frozenset[int], with_kernels: bool
) -> bool:
    graph = program.graph
    saved = _on_one_core(program, count, shared) / MARGIN - _transfers(program, count, shared)
    if saved < KERNEL_NANOSECONDS:
        return False
    if with_kernels and thresholds.has_kernel(graph):
        return True
    if any(
        p.order < _LEAST_LOOPED_SIZES.get(p.name, _LEAST_LOOPED_SIZE)
        and thresholds.would_loop(p, count)
        for p in graph.problems
    ):
        return False
    return saved > _launches(graph)


def repays_launches(program: Program, count: int, shared: frozenset[int]) -> bool:
    """Whether array code should keep a block that lies on the GPU, with a launch for each step.

    Both estimates guess the length of a loop alike, so their ratio holds where neither does.
    """
    on_the_cpu = _on_one_core(program, count, shared) + _transfers(program, count, shared)
    return on_the_cpu > _launches(program.graph)


def _on_one_core(program: Program, count: int, shared: frozenset[int]) -> float:
    return count * costs.nanoseconds(program.graph, shared if count > 1 else frozenset())


def _transfers(program: Program, count: int, shared: frozenset[int]) -> float:
    varying = (step for step in program.operands if step.detail not in shared)
    moved = count * (bytes_of((*varying, *program.outputs)) + 4)
    moved += bytes_of(program.operands[number] for number in shared)
    return moved / BYTES_PER_NANOSECOND


def _launches(graph: Graph) -> int:
    def of_step(step: Step) -> int:
        if step.body:
            return _launches(step.body) * (costs.USUAL_ITERATIONS if step.kind == "loop" else 1)
        return _CALL_NANOSECONDS if step.kind == "call" else _STEP_NANOSECONDS

    return sum(map(of_step, graph.steps))
