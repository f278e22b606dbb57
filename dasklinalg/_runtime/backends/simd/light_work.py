"""Graphs that do so little with each entry of a long item that interleaving takes most of the time.

A plain loop reads such an item once, where it lies. So do array code and a kernel with one lane.
"""

from __future__ import annotations

import functools

from dasklinalg._ir import costs
from dasklinalg._ir.graph import Graph, Step, bytes_of
from dasklinalg._ir.kinds import KINDS
from dasklinalg._runtime.backends import Objection

#: Of the operands and outputs of one item. A pack of longer ones leaves the second cache, and the
#: last.
_BYTES_IN_NEAR_CACHE, _BYTES_IN_FAR_CACHE = 1 << 16, 1 << 19
#: One lane runs so many instructions while a byte is interleaved, in the cache and beyond it.
_WORK_OF_A_NEAR_BYTE, _WORK_OF_A_FAR_BYTE = 0.03, 0.75
_LEAST_BYTES_LEFT_IN_PLACE = 1 << 12
#: For one lane, which needs no choice among places, but has to watch for NaN by itself.
_COSTS_OF_ONE_LANE = {"take": 2, "put": 2, "scatter_add": 3, "max": 4, "min": 4}
#: NumPy has vector loops for these, and for the cheap ufuncs.
_QUICK_IN_NUMPY = ("sum", "max", "min", "argmax", "argmin", "concatenate")
_MOST_COST_OF_A_CHEAP_UFUNC = 4
#: Array code starts each from Python, also those on single numbers.
_MOST_STEPS = 12


def _is_quick_in_numpy(step: Step) -> bool:
    kind = KINDS[step.kind]
    is_cheap = kind.family == "entrywise" and kind.cost <= _MOST_COST_OF_A_CHEAP_UFUNC
    return step.kind in _QUICK_IN_NUMPY or (is_cheap and step.kind != "where")


@functools.lru_cache(maxsize=256)
def single_pass(graph: Graph) -> Objection | None:
    """With one pass over a long item a kernel has nothing to fuse, and NumPy has full vectors."""
    given, made = bytes_of(graph.operands), bytes_of(graph.outputs)
    if given + min(made, given) < _BYTES_IN_NEAR_CACHE:
        return None
    if len(graph.steps) > _MOST_STEPS or any(x.body or x.dtype.kind == "c" for x in graph.steps):
        return None
    passes = costs.passes(graph)
    is_quick = len(passes) == 1 and _is_quick_in_numpy(graph.steps[passes[0]])
    is_a_copy = not passes and 4 * made >= given
    if is_quick or is_a_copy:
        return Objection("array code is faster on one pass over a long item", *passes)
    return None


@functools.lru_cache(maxsize=256)
def is_read_in_place(graph: Graph, shared: frozenset[int]) -> bool:
    """Whether one lane is faster than a pack, on items that each lie in one piece."""
    given = bytes_of(step for step in graph.operands if step.detail not in shared)
    if graph.has_loop or given < _LEAST_BYTES_LEFT_IN_PLACE:
        return False
    common, work = graph.steps_on(shared), sum(step.size for step in graph.outputs)
    for step in (x for i, x in enumerate(graph.steps) if i not in common and x.kind != "reshape"):
        inputs, cost = graph.inputs_of(step), _COSTS_OF_ONE_LANE.get(step.kind)
        work += cost * costs.traversed(step, inputs).size if cost else costs.work(step, inputs)
    is_far = given + bytes_of(graph.outputs) >= _BYTES_IN_FAR_CACHE
    return work <= given * (_WORK_OF_A_FAR_BYTE if is_far else _WORK_OF_A_NEAR_BYTE)
