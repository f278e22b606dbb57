"""The cost model: how long a graph runs, how much code it becomes, and how much memory it takes.

Every choice that weighs a graph asks here. The unit of time and of code is the instruction.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections import Counter
from collections.abc import Collection, Hashable, Sequence

from dasklinalg._ir.graph import Graph, Shape, Step, bytes_of
from dasklinalg._ir.kinds import KINDS
from dasklinalg._ir.operations import Problem

#: For estimates, since the data decide.
USUAL_ITERATIONS = 10
#: What one Zen 3 core does in double precision, with an item in each lane.
_WORK_PER_NANOSECOND = 16
#: The primitives that make a Schur form or change one.
SCHUR = ("schur_form", "reorder_schur")
#: The primitives that iterate, with their time beside that of an SVD.
ITERATIVE = {
    **dict.fromkeys(("svd", "svdvals", "scaled_svd"), 1.0),
    **dict.fromkeys(("eigh", "eigvalsh"), 0.6),
    **dict.fromkeys(("eig", "eigvals", "schur_form"), 1.8),
    "reorder_schur": 0.6,
}
#: The primitives whose first operand holds the diagonals of a band matrix.
BANDED = ("solve_banded", "solveh_banded", "cholesky_banded")
_GIVEN_FACTORS = ("substitute", "lu_solve", "lu_unpack", "project")
_LEAST_WORK_OF_A_CALL = 200
#: A guess, since the function is unknown: a share of the way into Python, and a special function.
_WORK_OF_A_CALLBACK, _WORK_OF_AN_ENTRY_CALLED_BACK = 2000, 200
#: Of NumPy's sort, for the way in or the way out.
_WORK_OF_AN_ENTRY_SORTED = 15

#: Of a primitive, and of one that is real and does not iterate. Unrolling a longer axis takes
#: seconds, and gains little.
_LONGEST_UNROLLED_CALL, _LONGEST_UNROLLED_ELIMINATION = 4, 8
_LONGEST_UNROLLED = 9
#: The instructions of an unrolled loop, and the entries of an array that may stay in registers.
_MOST_UNROLLED_CODE = 400
MOST_UNROLLED_ENTRIES = 81
#: Long chains of small steps take LLVM longer than their instructions would say.
_CODE_OF_ANY_STEP = 8
#: A step that comes again is compiled once if that saves this many instructions.
_WORTH_A_SUBROUTINE = 3000
_CODE_TO_CALL = 300
#: A subroutine takes its line from memory, which slows a selection once that leaves the cache.
_MOST_ENTRIES_HANDED_OVER = 1 << 13
#: The network of a longer line is not written out, since its code would grow faster than its gain.
LONGEST_UNROLLED_SORT = 16
_CODE_OF_A_SORTED_ENTRY, _CODE_OF_A_SELECTION = 30, 800
_LOOPS = {"sort": 2, "argsort": 2, "ranked": 20}

#: In a loop, a kernel takes only the part of a longer axis that a slice from data reaches.
LONGEST_WHOLE_AXIS = 64
#: From this length on, sorts and long functions skip the places that no lane has selected.
LEAST_SPARSE_LENGTH = 512

#: Slabs are sized for factorizations, whose temporaries take about this many times their bytes.
_TEMPORARIES = 3


def work(step: Step, inputs: Sequence[Step]) -> int:
    """About how many instructions the step runs, with those of its body."""
    if step.body:
        return total_work(step.body) * (USUAL_ITERATIONS if step.kind == "loop" else 1)
    if step.kind == "call":
        return max(_LEAST_WORK_OF_A_CALL, int(_WORK_PER_NANOSECOND * _call_time(step.detail)))
    if step.kind == "callback":
        is_sort = step.detail.role == "library" and step.detail.name in ("sort", "argsort")
        each = _WORK_OF_AN_ENTRY_SORTED if is_sort else _WORK_OF_AN_ENTRY_CALLED_BACK
        return _WORK_OF_A_CALLBACK + each * _exchanged(step, inputs)
    is_complex = _is_complex(step, inputs)
    if step.kind == "matmul":
        return step.size * inputs[0].shape[-1] * (1 + 2 * is_complex)
    if KINDS[step.kind].family in ("source", "view", "large"):
        return 0
    return traversed(step, inputs).size * KINDS[step.kind].entry_cost(is_complex)


def own_work(graph: Graph, step: Step) -> int:
    """Without that of its body, whose steps count for themselves."""
    return 0 if step.body else work(step, graph.inputs_of(step))


@functools.lru_cache(maxsize=256)
def total_work(graph: Graph) -> int:
    return sum(work(step, graph.inputs_of(step)) for step in graph.steps)


@functools.lru_cache(maxsize=256)
def nanoseconds(graph: Graph, shared: frozenset[int] = frozenset()) -> float:
    """Of one item on one core, without the work that all items share."""
    common, total = graph.steps_on(shared), 0.0
    for step in (step for number, step in enumerate(graph.steps) if number not in common):
        dtype = step.detail.dtype if step.kind == "call" else step.dtype
        # A vector holds twice as many items in single precision.
        total += work(step, graph.inputs_of(step)) / (2 if dtype.char in "fF" else 1)
    return total / _WORK_PER_NANOSECOND


def _call_time(problem: Problem) -> float:
    """In nanoseconds, as fitted to measurements."""
    if problem.name in ITERATIVE:
        each = (9 + problem.order) * ITERATIVE[problem.name] * (1 if problem.has_vectors else 0.5)
    elif problem.name == "levinson":
        each = 1.2 + 0.1 * problem.sizes["n"] * (1 + problem.sizes["r"])
    else:
        depth = problem.sizes.get("r", 1) if problem.name in _GIVEN_FACTORS else problem.order
        each = 1.2 + 0.05 * depth
    entries = math.prod(problem.shape_of(problem.operands[0]))
    return each * entries * (3 if problem.dtype.kind == "c" else 1)


def _exchanged(callback: Step, inputs: Sequence[Step]) -> int:
    """The entries of its inputs and outputs."""
    sizes = (math.prod(shape) for shape, _ in callback.detail.outputs)
    return sum(sizes) + sum(x.size for x in inputs)


def _is_complex(step: Step, inputs: Sequence[Step]) -> bool:
    return any(x.dtype.kind == "c" for x in (step, *inputs))


def traversed(step: Step, inputs: Sequence[Step]) -> Step:
    """The largest of the arrays whose entries the step goes through."""
    arrays = {"take": [step], "put": inputs[1:2]}.get(step.kind, [step, *inputs])
    return max(arrays, key=lambda x: x.size)


@functools.lru_cache(maxsize=256)
def passes(graph: Graph) -> tuple[int, ...]:
    """The steps that go through an array which is not far smaller than the largest."""
    least = max(step.size for step in graph.steps) / 4
    return tuple(
        number
        for number, step in enumerate(graph.steps)
        if own_work(graph, step) and step.kind != "reshape"
        if traversed(step, graph.inputs_of(step)).size >= least
    )


def unrolled(
    shape: Shape, most_entries: int, cost: int = 1, symbols: Collection[int] = ()
) -> list[bool]:
    """For each axis of a loop over the entries: the last are, as far as that is cheap.

    The lengths among the ``symbols`` are known only when the kernel runs.
    """
    found, room = [], min(_MOST_UNROLLED_CODE // max(cost, 1), most_entries)
    for length in reversed(shape):
        found.append(length not in symbols and length <= min(room, _LONGEST_UNROLLED))
        room //= max(length, 1) if found[-1] else 1
    return found[::-1]


#: An option of a call that is one of many in a long definition, which must not unroll them all.
AMONG_MANY = {"is_among_many": True}


def is_among_many(problem: Problem) -> bool:
    return AMONG_MANY.keys() <= problem.options.keys()


def longest_unrolled(*problems: Problem) -> int:
    if any(map(is_among_many, problems)):
        return _LONGEST_UNROLLED_CALL
    is_slow = any(p.name in ITERATIVE or p.dtype.kind == "c" for p in problems)
    return _LONGEST_UNROLLED_CALL if is_slow else _LONGEST_UNROLLED_ELIMINATION


def longest_compiled_in(graph: Graph) -> int:
    """Of the lengths in the kernel of one operation. An iteration within an iteration has so many
    steps that it is slow to compile, like a primitive that iterates."""
    has_nested_loops = any(x.detail.has_loop for x in graph.every_step() if x.kind == "loop")
    return _LONGEST_UNROLLED_CALL if has_nested_loops else longest_unrolled(*graph.problems)


def unrolled_axes(problem: Problem, longest: int | None = None) -> set[str]:
    """Of a primitive. One that iterates has all its axes unrolled, or none."""
    longest = longest or longest_unrolled(problem)
    short = {axis for axis, length in problem.sizes.items() if length <= longest}
    return set() if problem.name in ITERATIVE and len(short) < len(problem.sizes) else short


def code(graph: Graph, step: Step, most_entries: int = MOST_UNROLLED_ENTRIES) -> int:
    """About how many instructions the step becomes, with those of its body."""
    inputs = graph.inputs_of(step)
    is_complex = _is_complex(step, inputs)
    if step.kind == "call":
        problem, axes = step.detail, unrolled_axes(step.detail)
        longest = max((problem.sizes[axis] for axis in axes), default=0)
        own = 300 + 25 * longest**3 + (2000 if len(axes) < len(problem.sizes) else 0)
        return own * (3 if problem.name in ITERATIVE else 1) * (1 + is_complex)
    if step.kind == "callback":
        return 60 * (len(inputs) + len(step.detail.outputs))
    if step.body:
        return total_code(step.body, most_entries) + 100 * len(step.body.results)
    if step.kind == "matmul":
        return 6 * min(math.prod(step.shape[-2:]) * inputs[0].shape[-1], 200) * (1 + 2 * is_complex)
    if step.kind in ("sort", "argsort"):
        has_places = step.kind == "argsort" or is_complex
        unrolled_code = _CODE_OF_A_SORTED_ENTRY * step.shape[-1] * (1 + 2 * has_places)
        return unrolled_code if step.shape[-1] <= LONGEST_UNROLLED_SORT else _CODE_TO_CALL
    if step.kind == "ranked":
        return _CODE_OF_A_SELECTION
    if step.kind in ("literal", "constant", "pick") or KINDS[step.kind].family == "view":
        return 2
    shape = traversed(step, inputs).shape
    entries = math.prod(itertools.compress(shape, unrolled(shape, most_entries)))
    cost = KINDS[step.kind].entry_cost(is_complex)
    return min(entries * (cost + 6), max(cost, 1000)) + (40 if entries < math.prod(shape) else 0)


def total_code(
    graph: Graph, most_entries: int = MOST_UNROLLED_ENTRIES, with_subroutines: bool = True
) -> int:
    saved = sum(subroutines(graph).values()) if with_subroutines else 0
    return sum(_CODE_OF_ANY_STEP + code(graph, step, most_entries) for step in graph.steps) - saved


def signature(graph: Graph, step: Step) -> Hashable:
    return step.kind, step.detail, step.dtype, *(graph.steps[i].shape for i in step.inputs)


def subroutines(graph: Graph) -> dict[Hashable, int]:
    """The signatures of the steps that are compiled once and called, with the code that saves."""
    large = [step for step in graph.steps if step.kind in ("call", "matmul")]
    selections = (step for step in graph.steps if step.kind == "ranked")
    large += (x for x in selections if graph.steps[x.inputs[0]].size <= _MOST_ENTRIES_HANDED_OVER)
    counts = Counter(signature(graph, step) for step in large)
    examples = {signature(graph, step): step for step in large}
    savings = {
        key: (counts[key] - 1) * (code(graph, x) - _CODE_TO_CALL) for key, x in examples.items()
    }
    return {key: saved for key, saved in savings.items() if saved > _WORTH_A_SUBROUTINE}


def loop_count(graph: Graph, most_entries: int) -> int:
    """How many loops the steps on whole arrays become. Elementwise steps fuse with those."""
    return sum(
        1 if signature(own, step) in outlined else _LOOPS.get(step.kind, 1)
        for own, outlined in ((own, subroutines(own)) for own in graph.every_graph())
        for step in own.steps
        if step.kind == "matmul" or (KINDS[step.kind].family == "whole" and step.kind != "reshape")
        if not all(unrolled(traversed(step, own.inputs_of(step)).shape, most_entries))
    )


@functools.lru_cache(maxsize=256)
def order(graph: Graph) -> int:
    """The shorter side of the largest matrix that is worked on, which sets the work per byte."""
    shapes = [
        x.shape[-2:]
        for own in graph.every_graph()
        for step in own.steps
        if step.kind not in ("operand", "pick")
        for x in own.inputs_of(step)[: 1 if step.kind == "call" else None]
    ]
    return max((min(shape) for shape in shapes if len(shape) == 2), default=1)


@functools.lru_cache(maxsize=256)
def peak_bytes(graph: Graph, shared: frozenset[int] = frozenset()) -> int:
    """The most that the values of one item take at a time, but for those that all share."""
    common, live, peak = graph.steps_on(shared), 0, 0
    for number, step in enumerate(graph.steps):
        live += 0 if number in common else step.nbytes
        inner = peak_bytes(step.body) - bytes_of(step.body.operands) if step.body else 0
        peak = max(peak, live + inner)
        ended = (i for i in set(step.inputs) - common if graph.users[i][-1] == number)
        live -= sum(graph.steps[i].nbytes for i in ended)
    return peak


def slab_bytes(graph: Graph, shared: frozenset[int] = frozenset()) -> int:
    """What one item adds to a slab: its operands and outputs, unless its steps take far more."""
    varying = (step for step in graph.operands if step.detail not in shared)
    return max(1, bytes_of((*varying, *graph.outputs)), peak_bytes(graph, shared) // _TEMPORARIES)
