"""A whole graph in a kernel: what all items share is worked out first, and then each pack."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from dasklinalg._codegen.lanes import views
from dasklinalg._codegen.lanes.arrays import Workspace
from dasklinalg._codegen.lanes.divergence import refills_of
from dasklinalg._codegen.lanes.entries import Entries, Stored, held
from dasklinalg._codegen.lanes.evaluation import Evaluation
from dasklinalg._codegen.lanes.fallback import UNFINISHED, collecting_unfinished, fall_back
from dasklinalg._codegen.lanes.functions.table import number, select
from dasklinalg._codegen.lanes.numbers import Mask
from dasklinalg._codegen.lanes.sizes import Sizes
from dasklinalg._codegen.lanes.storage import Storage
from dasklinalg._codegen.llvm.builder import Flag, Integer, when
from dasklinalg._ir.graph import Graph, Step
from dasklinalg._ir.kinds import KINDS
from dasklinalg._ir.program import Program

_BOOL = np.dtype(bool)
_CONSTANT_ALIGNMENT = 16


def _constants(graph: Graph, left_out: Collection[int]) -> list[tuple[int, Step]]:
    steps = enumerate(graph.steps)
    return [(i, step) for i, step in steps if step.kind == "constant" and i not in left_out]


def constant_bytes(program: Program, left_out: Collection[int] = ()) -> bytes:
    """The constants that the graph takes, but for these steps, as one piece of memory."""
    taken = (program.constants[step.detail] for _, step in _constants(program.graph, left_out))
    return b"".join(x.tobytes() + bytes(-x.nbytes % _CONSTANT_ALIGNMENT) for x in taken)


def constant_addresses(
    graph: Graph, place: Integer, left_out: Collection[int] = ()
) -> dict[int, Integer]:
    """By step, if `constant_bytes` lie at that place."""
    addresses = {}
    for i, step in _constants(graph, left_out):
        addresses[i] = place
        place += step.nbytes + -step.nbytes % _CONSTANT_ALIGNMENT
    return addresses


def _worth_keeping(graph: Graph, common: Collection[int]) -> list[int]:
    """The common steps that the packs take, unless each pack can have them for nothing."""
    steps = graph.steps
    is_free: list[bool] = []
    for step in steps:
        is_small = KINDS[step.kind].family != "large" and step.kind not in ("operand", "constant")
        is_free.append(is_small and all(is_free[i] for i in step.inputs))
    taken, kept = set(graph.results), []
    for i in reversed(range(len(steps))):
        step = steps[i]
        if i not in taken or step.kind in ("operand", "constant"):
            continue
        if i not in common or is_free[i] or views.is_view(step, steps[step.inputs[0]].shape):
            taken.update(step.inputs)
        else:
            kept.append(i)
    return kept


class GraphCode:
    """Making one traces the shared work, which is skipped at run time unless ``is_new``."""

    def __init__(
        self,
        graph: Graph,
        workspace: Workspace,
        sizes: Sizes,
        shared: Mapping[int, Integer],
        is_new: Flag,
    ) -> None:
        """``shared`` has the addresses of the shared operands and of the constants, by step."""
        self._graph, self._addresses, self._storage = graph, shared, Storage(workspace, sizes)
        steps, before = graph.steps, Storage(workspace, sizes)
        self._shared = operands = [i for i in shared if steps[i].kind == "operand"]
        self._common = graph.steps_on(operands)
        #: A kernel for a class of sizes cannot tell whether a refill would pay.
        self.refills = {} if sizes.symbols else refills_of(graph, operands)
        self._given = {
            i: before.shared(shared[i], steps[i].shape, steps[i].dtype) for i in operands
        }
        numbers = _worth_keeping(graph, self._common)
        kept = [before.lasting(steps[i].shape, steps[i].dtype) for i in numbers]
        self._unfinished = before.lasting((), _BOOL) if numbers else None
        for _ in when(is_new) if self._unfinished else ():
            with collecting_unfinished() as unfinished:
                values = Evaluation(graph, before, shared, operands)(self._given, numbers)
                for target, value in zip(kept, values, strict=True):
                    before.fill(target, value)
            assert self._unfinished
            before.fill(self._unfinished, held(unfinished.value, _BOOL))
        self._given.update(zip(numbers, kept, strict=True))

    def pack(self, operands: Mapping[int, Entries], is_first: Flag | bool) -> list[Stored]:
        """Trace one pack. Returns its results, whole in memory."""
        storage, common = self._storage, self._common
        evaluate = Evaluation(
            self._graph,
            storage,
            self._addresses,
            self._shared,
            lambda i: is_first if i in common else True,
            self.refills,
        )
        unfinished = self._unfinished.at(()) if self._unfinished else Mask.none()
        given = {**self._given, **operands}
        return pack_results(storage, evaluate, given, self._graph.results, unfinished)


def pack_results(
    storage: Storage,
    evaluate: Evaluation,
    given: Mapping[int, Entries],
    wanted: Sequence[int],
    unfinished: Mask,
) -> list[Stored]:
    """The outputs and the code, whole in memory. ``unfinished`` lanes are so from the start."""
    with collecting_unfinished() as cell:
        fall_back(unfinished)
        *outputs, info = evaluate(given, wanted)
        results = [storage.whole(output) for output in outputs]
        code = info.at(())
    code = select(cell.value, number(UNFINISHED, info.dtype), code)
    return [*results, storage.copy(held(code, info.dtype))]
