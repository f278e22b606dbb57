"""Taking one slab after the other through a graph."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from dasklinalg._codegen.arrays import flushing, indexed, pace, steps
from dasklinalg._codegen.arrays.library import Library
from dasklinalg._codegen.arrays.recipes import recipe_solver
from dasklinalg._codegen.arrays.ufuncs import evaluate_into, ufunc_steps
from dasklinalg._codegen.callbacks import run_for_active
from dasklinalg._common.devices import Array, to_host
from dasklinalg._common.interrupts import stop_if_abandoned
from dasklinalg._ir import costs
from dasklinalg._ir.callbacks import Callback
from dasklinalg._ir.graph import Graph, Shape, Step
from dasklinalg._ir.program import Program


class ArraySolver:
    """A solver for one block."""

    def __init__(self, program: Program, library: Library) -> None:
        self.program, self._library = program, library
        self._evaluation = _Evaluation(program.graph, program, library)

    @property
    def flushed(self) -> Array | None:
        """Which items of the last slab may have lost subnormal numbers, if the library can."""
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


def _copied(value: Any) -> Any:
    return [x.copy() for x in value] if isinstance(value, list) else value.copy()


@functools.lru_cache(maxsize=256)
def _written_in_place(body: Graph) -> frozenset[int]:
    """The parts of a loop's state that only ``put`` changes, here or in inner loops."""

    def before_writes(number: int) -> int:
        while True:
            step = body.steps[number]
            inner = body.steps[step.inputs[0]] if step.kind == "pick" else step
            if step.kind == "put":
                number = step.inputs[0]
            elif inner.kind == "loop" and step.detail in _written_in_place(inner.detail):
                number = inner.inputs[step.detail]
            else:
                return number

    return frozenset(
        place
        for place, number in enumerate(body.results)
        if number != place + 1 == before_writes(number) and body.results.count(number) == 1
    )


@functools.lru_cache(maxsize=256)
def _last_taken(graph: Graph) -> list[set[int]]:
    """For each step, the inputs that no later one takes."""
    steps = enumerate(graph.steps)
    return [{i for i in step.inputs if graph.users[i][-1] == number} for number, step in steps]


@functools.lru_cache(maxsize=256)
def _factors(body: Graph) -> set[int]:
    """The steps of which a matrix product is taken, here or in a branch."""
    found = {i for step in body.steps if step.kind == "matmul" for i in step.inputs}
    for step in (step for step in body.steps if step.kind == "branch"):
        inner = _factors(step.detail)
        found.update(i for place, i in enumerate(step.inputs[1:]) if place in inner)
    return found


class _Evaluation:
    """A value that all items share has batch length 1, and is kept from slab to slab."""

    def __init__(self, graph: Graph, program: Program, library: Library) -> None:
        self._graph, self._program, self._library = graph, program, library
        self._is_scaled = library.flushes_subnormals and flushing.is_scaled(program)
        self.flushed: Array | None = None
        self._flushed_for_all: Array | None = None
        self._count = 0
        self._solvers: dict[int, Any] = {}
        self._ufuncs = ufunc_steps(graph) if library.xp is np else {}
        self._last_taken = _last_taken(graph)
        self._lone_operands: dict[int, Array] = {}
        self._shared: set[int] | None = None
        self._common: frozenset[int] = frozenset()
        self._kept: dict[int, Any] = {}
        # A slab that ran out of memory is tried again, and may have left gaps in what is kept.
        self._is_complete = False

    def __call__(self, operands: Sequence[Array], destinations: Sequence[Array]) -> list[Array]:
        """The results. Where it saves a copy, they are worked out in their destinations."""
        is_known, self._count = self._find_shared(operands), len(destinations[-1])
        self.flushed = self._flushed_for_all if is_known else None
        results = self._run(operands, set(), self._targets(destinations), is_known, True)
        self._is_complete = True
        return results

    def as_body(self, operands: Sequence[Array], writable: Iterable[int] = ()) -> list[Array]:
        """The same for a body, which may write to some of its operands."""
        self.flushed = None
        return self._run(operands, set(writable), {}, False, False)

    def _run(
        self,
        operands: Sequence[Array],
        ours: set[int],
        targets: dict[Any, Array],
        is_known: bool,
        is_outermost: bool,
    ) -> list[Array]:
        """``ours`` are the steps whose memory no other value has, so that their last user may
        write to it."""
        graph, values = self._graph, dict(self._kept)
        for number, step in enumerate(graph.steps):
            if is_known and number in self._common:
                continue
            stop_if_abandoned()
            inputs = [values[i] for i in step.inputs]
            if step.kind == "operand":
                values[number] = operands[step.detail]
            elif number in self._ufuncs:
                values[number] = self._by_ufunc(number, step, inputs, targets.get(number))
            elif step.kind in ("put", "loop"):
                values[number] = self._in_place(number, step, inputs, ours)
            else:
                values[number] = self._evaluate(number, step, inputs, targets)
                if not ours.isdisjoint(step.inputs):
                    values[number] = _copied(values[number])
            origin = graph.steps[step.inputs[0]] if step.kind == "pick" else step
            if origin is not step and origin.kind == "loop":
                ours.update([number] * (step.detail in _written_in_place(origin.detail)))
            # A body's operands have been looked at outside it.
            if self._library.flushes_subnormals and (is_outermost or step.kind != "operand"):
                for mask in flushing.doubts(graph, step, inputs, values[number], self._is_scaled):
                    self._doubt(mask, number in self._common)
            if number in self._common and not self._common.issuperset(graph.users[number]):
                self._kept[number] = values[number]
                ours.discard(number)
            for ended in self._last_taken[number]:
                del values[ended]
        return [values[number] for number in graph.results]

    def _by_ufunc(self, number: int, step: Step, inputs: list[Array], target: Array) -> Array:
        ufunc = self._ufuncs[number]
        if target is None and ufunc.spare is not None:
            target = None if step.inputs[ufunc.spare] in self._common else inputs[ufunc.spare]
        return ufunc(inputs, self._room(target, max(map(len, inputs)), step.shape, step.dtype))

    def _room(self, target: Array, count: int, shape: Shape, dtype: Any) -> Array:
        fits = target is not None and len(target) == count
        return target if fits else self._library.empty((count, *shape), dtype)

    def _in_place(self, number: int, step: Step, inputs: list[Array], ours: set[int]) -> Any:
        def is_free(i: int) -> bool:
            return i in ours and self._graph.users[i][-1] == number and step.inputs.count(i) == 1

        if step.kind == "put":
            ours.add(number)
            return indexed.put(self._library, step, is_free(step.inputs[0]), *inputs)
        written = _written_in_place(step.detail)
        for place in written:
            inputs[place] = inputs[place] if is_free(step.inputs[place]) else inputs[place].copy()
        results = self._loop(number, step, inputs, {place + 1 for place in written})
        if ours.isdisjoint(step.inputs):
            return results
        return [x if place in written else x.copy() for place, x in enumerate(results)]

    def _doubt(self, mask: Array, is_common: bool) -> None:
        self.flushed = mask if self.flushed is None else self.flushed | mask
        if is_common:
            known = self._flushed_for_all
            self._flushed_for_all = mask if known is None else known | mask

    def _find_shared(self, operands: Sequence[Array]) -> bool:
        """Settle which steps are common to all items, and tell whether their values are kept."""
        lone = {i: x for i, x in enumerate(operands) if len(x) == 1}
        repeated = {i for i, x in lone.items() if self._lone_operands.get(i) is x}
        # In a slab of one item, only its coming again shows that an operand is shared.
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
            is_only_blanked = True
            while (step := self._graph.steps[number]).kind == "blank":
                number = step.inputs[-1]
                is_only_blanked &= len(self._graph.users[number]) == 1
            # Blanking a destination must not change another result. Definitions see to that.
            if number not in self._common and (
                is_only_blanked or self._program.as_traced.sole_call
            ):
                targets[(*step.inputs, step.detail) if step.kind == "pick" else number] = (
                    destination
                )
        return targets

    def _evaluate(
        self, number: int, step: Step, inputs: list[Any], targets: dict[Any, Array]
    ) -> Any:
        match step.kind:
            case "constant":
                return self._library.xp.asarray(self._program.constants[step.detail][np.newaxis])
            case "pick":
                return inputs[0][step.detail]
            case "call":
                return self._call(number, step, inputs, targets)
            case "each_item":
                return self._library.xp.ones(self._count, bool)
            case "callback":
                return self._callback(number, step.detail, targets, *inputs)
            case "branch":
                return self._branch(number, step, *inputs)
            case _ if not step.size:
                return self._library.xp.empty((1, *step.shape), step.dtype)
            case "matmul":
                inputs = [*inputs, targets.get(number)]
            case "astype" | "concatenate" | "cumsum" | "sort" if (
                number in targets and self._library.xp is np
            ):
                out = self._room(targets[number], max(map(len, inputs)), step.shape, step.dtype)
                return evaluate_into(out, step, inputs)
        return steps.evaluate(self._library, step, inputs)

    def _call(self, number: int, step: Step, inputs: list[Array], targets: dict[Any, Array]) -> Any:
        problem, library, count = step.detail, self._library, max(map(len, inputs))
        if number not in self._solvers:
            self._solvers[number] = recipe_solver(problem, library)
        layouts = [(problem.shape_of(field), problem.dtype_of(field)) for field in problem.outputs]
        results = [
            self._room(targets.get((number, place)), count, *layout)
            for place, layout in enumerate([*layouts, ((), np.int32)])
        ]
        ready = (x if x.flags.c_contiguous else library.xp.ascontiguousarray(x) for x in inputs)
        operands = dict(zip(problem.given, ready, strict=True))
        self._solvers[number](operands, results[:-1], results[-1])
        return results

    def _callback(
        self, number: int, callback: Callback, targets: Any, is_active: Array, *inputs: Array
    ) -> list[Array]:
        count = max(map(len, (is_active, *inputs)))
        is_active = np.broadcast_to(to_host(is_active), count)
        outputs = [
            self._room(targets.get((number, place)), count, shape, dtype)
            if self._library.xp is np
            else np.empty((count, *shape), dtype)
            for place, (shape, dtype) in enumerate(callback.outputs)
        ]
        function = self._program.callbacks[callback.number]
        run_for_active(callback, function, is_active, list(map(to_host, inputs)), outputs)
        return list(map(self._library.xp.asarray, outputs))

    def _body(self, number: int, step: Step) -> _Evaluation:
        if number not in self._solvers:
            self._solvers[number] = _Evaluation(step.detail, self._program, self._library)
        return self._solvers[number]

    def _adopt_doubts(
        self, body: _Evaluation, number: int, rows: Array, count: int, takers: Array
    ) -> None:
        """``rows`` are those that the body was given, or None for all."""
        if body.flushed is None:
            return
        flushed = body.flushed & takers
        if rows is not None:
            flushed, own = self._library.xp.zeros(count, bool), flushed
            flushed[rows] = own
        self._doubt(flushed, number in self._common)

    def _branch(self, number: int, step: Step, condition: Array, *inputs: Array) -> list[Array]:
        xp, graph, body = self._library.xp, step.detail, self._body(number, step)
        if not condition.any():
            return [
                xp.zeros((1, *graph.steps[i].shape), graph.steps[i].dtype) for i in graph.results
            ]
        # Picking the items out must not take longer than the work that it spares.
        if condition.all() or costs.total_work(graph) < 4 * sum(
            x.size // len(x) for x in inputs if len(x) > 1
        ):
            results = body.as_body(inputs)
            self._adopt_doubts(body, number, None, len(condition), condition)
            return results
        rows = xp.flatnonzero(condition)
        results = []
        for part in body.as_body([x if len(x) == 1 else x[rows] for x in inputs]):
            results.append(xp.zeros((len(condition), *part.shape[1:]), part.dtype))
            results[-1][rows] = part
        self._adopt_doubts(body, number, rows, len(condition), condition[rows])
        return results

    def _loop(self, number: int, step: Step, inputs: list[Array], ours: set[int]) -> list[Array]:
        """The items that go on are picked out whenever half have left, or sooner if iterating on
        the others has taken as long as that would."""
        xp, body, count = self._library.xp, self._body(number, step), max(map(len, inputs))
        state, fixed = inputs[: len(step.detail.results)], inputs[len(step.detail.results) :]
        # Each product with a transposed matrix would copy it anew.
        factors = {i - 1 - len(state) for i in _factors(step.detail)}
        fixed = [xp.ascontiguousarray(x) if i in factors else x for i, x in enumerate(fixed)]
        rows: Array = None
        final: list[Array] = []
        wasted, each = 0.0, pace.for_an_item(step.detail)
        for iteration in itertools.count():
            going = state[0]
            left = int(going.sum())
            wasted += (len(going) - left) * each
            is_due = 2 * left <= len(going) or (
                left < len(going) and wasted > pace.to_pick_out([*state, *fixed], left)
            )
            if is_due and rows is not None:
                for whole, part in zip(final, state, strict=True):
                    whole[rows] = part
            if not left:
                return state if rows is None else final
            if is_due:
                if rows is None:
                    final = [xp.broadcast_to(x, (count, *x.shape[1:])).copy() for x in state]
                kept = xp.flatnonzero(going)
                rows = kept if rows is None else rows[kept]
                state, fixed = (
                    [x if len(x) == 1 else x[kept] for x in xs] for xs in (state, fixed)
                )
                going, wasted = state[0], 0.0
            counter = xp.asarray(np.array([iteration], np.int64))
            state = body.as_body([counter, *state, *fixed], ours)
            self._adopt_doubts(body, number, rows, count, going)
        raise AssertionError
