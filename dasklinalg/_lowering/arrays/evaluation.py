"""Taking one slab after the other through a graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from dasklinalg._devices import Array
from dasklinalg._language.graph import Graph, Step
from dasklinalg._language.program import Program
from dasklinalg._lowering.arrays import flushing, steps
from dasklinalg._lowering.arrays.library import Library
from dasklinalg._lowering.arrays.recipes import recipe_solver


class ArraySolver:
    """A solver for one block."""

    def __init__(self, program: Program, library: Library) -> None:
        self._library = library
        self._evaluation = _Evaluation(
            program.graph, program.constants, library, program.is_one_operation
        )

    @property
    def flushed(self) -> Array | None:
        """Which matrices of the last slab may have lost subnormal numbers, if the library can."""
        return self._evaluation.flushed

    def __call__(self, operands: Sequence[Array], outputs: Sequence[Array], info: Array) -> None:
        destinations = (*outputs, info)
        # Failures are reported by code; the arithmetic on what they leave behind means nothing.
        with np.errstate(all="ignore"):
            results = self._evaluation(operands, destinations)
            for destination, result in zip(destinations, results, strict=True):
                if result is destination:
                    continue
                if destination.ndim == 3:
                    self._library.assign(destination, result)
                else:
                    destination[...] = result


class _Evaluation:
    """A value that all matrices share has batch length 1, and is kept from slab to slab."""

    def __init__(
        self, graph: Graph, constants: Sequence[Array], library: Library, is_ours: bool
    ) -> None:
        self._graph, self._constants, self._library = graph, constants, library
        self._is_ours = is_ours
        self.flushed: Array | None = None
        self._flushed_for_all: Array | None = None
        self._solvers: dict[int, Any] = {}
        self._lone_operands: dict[int, Array] = {}
        self._shared: set[int] | None = None
        self._common: frozenset[int] = frozenset()
        self._kept: dict[int, Any] = {}
        # A slab that ran out of memory is tried again, and may have left gaps in what is kept.
        self._is_complete = False

    def __call__(
        self, operands: Sequence[Array], destinations: Sequence[Array] = ()
    ) -> list[Array]:
        """The results. Where it saves a copy, they are worked out in their destinations."""
        graph, is_known = self._graph, self._find_shared(operands)
        targets = self._targets(destinations)
        values, self.flushed = dict(self._kept), self._flushed_for_all if is_known else None
        for number, step in enumerate(graph.steps):
            if is_known and number in self._common:
                continue
            inputs = [values[i] for i in step.inputs]
            if step.kind == "operand":
                values[number] = operands[step.detail]
            else:
                values[number] = self._evaluate(number, step, inputs, targets)
            # A loop's operands have been looked at outside it.
            if self._library.flushes_subnormals and (destinations or step.kind != "operand"):
                for mask in flushing.doubts(graph, step, inputs, values[number], self._is_ours):
                    self._doubt(mask, number in self._common)
            if number in self._common and not self._common.issuperset(graph.users[number]):
                self._kept[number] = values[number]
            for ended in (i for i in set(step.inputs) if graph.users[i][-1] == number):
                del values[ended]
        self._is_complete = True
        return [values[number] for number in graph.results]

    def _doubt(self, mask: Array, is_common: bool) -> None:
        self.flushed = mask if self.flushed is None else self.flushed | mask
        if is_common:
            known = self._flushed_for_all
            self._flushed_for_all = mask if known is None else known | mask

    def _find_shared(self, operands: Sequence[Array]) -> bool:
        """Settle which steps are common to all matrices, and tell whether their values are kept."""
        lone = {i: x for i, x in enumerate(operands) if len(x) == 1}
        repeated = {i for i, x in lone.items() if self._lone_operands.get(i) is x}
        # In a slab of one matrix, only its coming again shows that an operand is shared.
        shared = set(lone) if len(lone) < len(operands) else repeated
        is_known = (
            self._shared is not None and self._is_complete and shared == self._shared <= repeated
        )
        if not is_known:
            self._shared, self._common, self._kept = shared, self._graph.steps_on(shared), {}
            self._is_complete, self._flushed_for_all = False, None
        self._lone_operands = lone
        return is_known

    def _targets(self, destinations: Sequence[Array]) -> dict[Any, Array]:
        """The destinations by their steps, or for a pick by the call and its place there."""
        targets: dict[Any, Array] = {}
        for number, destination in zip(self._graph.results, destinations, strict=False):
            while (step := self._graph.steps[number]).kind == "blank":
                number = step.inputs[-1]
            if number not in self._common:
                targets[(*step.inputs, step.detail) if step.kind == "pick" else number] = (
                    destination
                )
        return targets

    def _evaluate(
        self, number: int, step: Step, inputs: list[Any], targets: dict[Any, Array]
    ) -> Any:
        match step.kind:
            case "constant":
                return self._library.xp.asarray(self._constants[step.detail][np.newaxis])
            case "pick":
                return inputs[0][step.detail]
            case "call":
                return self._call(number, step, inputs, targets)
            case "repeat":
                return self._repeat(step.detail, number in self._common, *inputs)
            case _ if not step.size:
                return self._library.xp.empty((1, *step.shape), step.dtype)
            case "matmul":
                inputs = [*inputs, targets.get(number)]
        return steps.evaluate(self._library, step, inputs)

    def _call(self, number: int, step: Step, inputs: list[Array], targets: dict[Any, Array]) -> Any:
        problem, library, count = step.detail, self._library, max(map(len, inputs))
        if number not in self._solvers:
            self._solvers[number] = recipe_solver(problem, library)
        layouts = [(problem.shape_of(field), problem.dtype_of(field)) for field in problem.outputs]
        results = []
        for place, (shape, dtype) in enumerate([*layouts, ((), np.int32)]):
            target = targets.get((number, place))
            fits = target is not None and len(target) == count
            results.append(target if fits else library.empty((count, *shape), dtype))
        ready = (x if x.flags.c_contiguous else library.xp.ascontiguousarray(x) for x in inputs)
        operands = dict(zip(problem.given, ready, strict=True))
        self._solvers[number](operands, results[:-1], results[-1])
        return results

    def _repeat(self, body: Graph, is_common: bool, counts: Array, *inputs: Array) -> list[Array]:
        """Each turn takes only the matrices that still need one."""
        xp, length = self._library.xp, max(map(len, (counts, *inputs)))
        state, fixed = list(inputs[: len(body.results)]), inputs[len(body.results) :]
        evaluation, turn = _Evaluation(body, (), self._library, self._is_ours), 0
        while (chosen := counts > turn).any():
            if is_everywhere := chosen.all():
                state = evaluation([*state, *fixed])
            else:
                new = evaluation([x if len(x) == 1 else x[chosen] for x in (*state, *fixed)])
                state = [xp.broadcast_to(x, (length, *x.shape[1:])).copy() for x in state]
                for whole, part in zip(state, new, strict=True):
                    whole[chosen] = part
            if (flushed := evaluation.flushed) is not None:
                if not is_everywhere:
                    flushed, own = xp.zeros(length, bool), flushed
                    flushed[chosen] = own
                self._doubt(flushed, is_common)
            turn += 1
        return state
