"""A long elementary function takes several entries at a time.

Each of its instructions waits for the one before, and a processor does not look far enough ahead to
find the next entry. So the entries are joined into one wider number, whose registers take turns.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from llvmlite import ir

from dasklinalg._codegen.lanes.arrays import every_index
from dasklinalg._codegen.lanes.entries import Entries, Stored
from dasklinalg._codegen.lanes.fallback import collecting_unfinished, fall_back
from dasklinalg._codegen.lanes.functions.table import apply
from dasklinalg._codegen.lanes.numbers import Mask, Real, joined, lanes, real, shuffle, using
from dasklinalg._codegen.lanes.storage import Storage, assign
from dasklinalg._codegen.llvm.builder import Cell, at_run_time, smaller, span, when
from dasklinalg._ir.costs import LEAST_SPARSE_LENGTH
from dasklinalg._ir.graph import Graph, Step
from dasklinalg._ir.kinds import KINDS

#: The cost from which a function is long, and the registers that it then takes for one number.
_LONG, _REGISTERS = 60, 4
#: With few lanes, the entries fill the registers too. Each has the code of its inputs.
_MOST_ENTRIES = 16
#: These send an item back to array code for a large argument, even one whose result is not used.
#: That must not depend on whether a neighbour uses its own.
_MAY_FALL_BACK, _SMALL_ARGUMENT = ("sin", "cos", "tan", "floor_divide", "remainder"), 1000


def pays(step: Step, cost: int) -> bool:
    """A GPU has other threads to turn to, and complex functions have two parts to work on."""
    is_long = step.dtype.kind == "f" and cost >= _LONG
    return is_long and lanes().target.has_vectors and _entries_at_a_time(step) > 1


def _entries_at_a_time(step: Step) -> int:
    room = _REGISTERS * lanes().target.vector_bytes // (lanes().count * step.dtype.itemsize)
    length, count = max(step.shape, default=1), max(1, min(room, _MOST_ENTRIES))
    while -length % count > length // 8:
        count //= 2
    return count


def deciding_mask(graph: Graph, number: int) -> int | None:
    """The step of a mask outside which no entry of this one is used, as in a long selection."""
    shape, masks, reached = graph.steps[number].shape, set(), {number}
    if graph.steps[number].size < LEAST_SPARSE_LENGTH:
        return None
    for user, step in enumerate(graph.steps[number + 1 :], number + 1):
        if reached.isdisjoint(step.inputs):
            continue
        is_real = KINDS[step.kind].family == "entrywise" and step.dtype.kind == "f"
        if not is_real or step.shape != shape or step.kind in _MAY_FALL_BACK:
            return None
        if step.kind == "where" and step.inputs[2] not in reached:
            masks.add(step.inputs[0])
        else:
            reached.add(user)
    return masks.pop() if len(masks) == 1 and reached.isdisjoint(graph.results) else None


def interleaved(
    storage: Storage, step: Step, inputs: Sequence[Entries], is_used: Entries | None
) -> Stored:
    """Of an elementwise step. The inputs and the mask have its shape."""
    result, count = storage.empty(step.shape, step.dtype), _entries_at_a_time(step)
    axis = max(range(len(step.shape)), key=lambda i: (step.shape[i], i))
    lengths = [storage.sizes.looped(length) for length in step.shape]
    length = storage.sizes.exact(step.shape[axis])
    wider = replace(lanes(), count=count * lanes().count)
    for before in every_index(lengths[:axis]):
        for start in span(0, length if step.size == count else at_run_time(length), count):
            # The last few move back over entries that are done.
            first = smaller(start, length - count)
            for after in every_index(lengths[axis + 1 :]):
                indices = [(*before, first + i, *after) for i in range(count)]
                arguments = [Real(joined([x.at(i).ir for i in indices])) for x in inputs]
                used = Mask(joined([is_used.at(i).ir for i in indices])) if is_used else None
                with using(wider), collecting_unfinished() as unfinished:
                    wide = _applied(step, arguments, used)
                for i, index in enumerate(indices):
                    assign(result, index, Real(_piece(wide.ir, i)))
                    fall_back(Mask(_piece(unfinished.value.ir, i)))
    return result


def _applied(step: Step, arguments: Sequence[Real], used: Mask | None) -> Real:
    """Zeros, if no lane uses the result."""
    if used is None:
        return apply(step.kind, step.dtype, *arguments)
    if step.kind in _MAY_FALL_BACK:
        used |= abs(arguments[0]) > _SMALL_ARGUMENT
    result = Cell(real(0))
    for _ in when(used.any()):
        result.value = apply(step.kind, step.dtype, *arguments)
    return result.value


def _piece(wide: ir.Value, number: int) -> ir.Value:
    count = lanes().count
    return shuffle(wide, wide, range(number * count, (number + 1) * count))
