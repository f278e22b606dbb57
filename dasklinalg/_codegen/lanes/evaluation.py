"""Tracing the steps of a graph, one after the other, for one pack of items."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from dasklinalg._codegen.lanes import (
    callbacks,
    control,
    fusion,
    indexed,
    large_products,
    reductions,
    refill,
    scattering,
    selection,
    sorting,
    span_reductions,
    spans,
    sparse_products,
    views,
)
from dasklinalg._codegen.lanes.divergence import Refill, uniform_operands
from dasklinalg._codegen.lanes.entries import (
    Computed,
    Entries,
    Unread,
    held,
)
from dasklinalg._codegen.lanes.functions.table import number
from dasklinalg._codegen.lanes.integers import LaneInteger
from dasklinalg._codegen.lanes.numbers import (
    Mask,
    Real,
    lanes,
    larger_magnitude,
    real,
    using,
)
from dasklinalg._codegen.lanes.pack import Pack
from dasklinalg._codegen.lanes.recipes import RECIPES
from dasklinalg._codegen.lanes.storage import Storage
from dasklinalg._codegen.lanes.subroutines import Subroutine
from dasklinalg._codegen.llvm.builder import Cell, Flag, Integer
from dasklinalg._codegen.llvm.pauses import pause_if_due, spend
from dasklinalg._ir import costs
from dasklinalg._ir.graph import Graph, Step

#: The running time of the steps after which a pack may pause, even outside a loop.
_LONG_STRETCH = 1 << 20
#: However little an iteration computes, it may wait for memory.
_LEAST_STRETCH = 16

_ON_WHOLE_ARRAYS: dict[str, Callable[..., Entries]] = {
    **dict.fromkeys(
        ("sum", "prod", "max", "min", "largest", "argmax", "argmin"), reductions.reduce
    ),
    **dict.fromkeys(("cumsum", "cumprod"), reductions.accumulate),
    "fill_forward": reductions.fill_forward,
    "scatter_add": scattering.scatter_add,
    "reshape": views.reshape,
    "concatenate": views.concatenate,
}


class Evaluation:
    def __init__(
        self,
        graph: Graph,
        storage: Storage,
        constants: Mapping[int, Integer],
        uniform: Collection[int] = (),
        is_new: Callable[[int], Flag | bool] = lambda number: True,
        refills: Mapping[int, Refill] | None = None,
        active: Mask | None = None,
    ) -> None:
        """``constants`` are addresses by step. The ``uniform`` operands are the same in all lanes.
        ``is_new`` tells of a step whether it may differ from what it was in the pack before.
        Inside a loop with spans, the ``active`` lanes are those that take this graph."""
        self._graph, self._storage, self._active = graph, storage, active
        self._refills = refills or {}
        self._constants, self._is_new = constants, is_new
        self._uniform = graph.steps_on(uniform)
        self._outlined = costs.subroutines(graph) if storage.sizes.has_subroutines else {}
        self._subroutines: dict[Hashable, Subroutine] = {}
        self._largest: dict[int, Real] = {}

    def __call__(self, given: Mapping[int, Entries], wanted: Sequence[int]) -> list[Entries]:
        """The values of the wanted steps, from those of the given ones, operands among them."""
        steps, users = self._graph.steps, self._users(given, wanted)
        values: dict[int, Any] = {}
        stretch, converging = 0, fusion.converging(self._graph, self._storage, users)
        for i in sorted(users):
            if i in given:
                values[i] = self._loaded(
                    i, given[i], [steps[u] for u in users[i] if u < len(steps)], len(users[i])
                )
                continue
            if self._may_overwrite(steps[i]) and users[first := steps[i].inputs[0]][0] == i:
                others = _flat(value for j, value in values.items() if j != first)
                values[first] = self._storage.spared(values[first], others)
            carried = self._made_movable(i, values)
            inputs = self._inputs(i, values, users)
            belongings = _flat(values[j] for j in carried)
            with using(lanes().holding(steps[i].dtype)), refill.carrying(belongings):
                values[i] = fusion.settled(
                    self._storage,
                    self._step(i, inputs, values, users[i]),
                    [steps[u] for u in users[i] if u < len(steps)],
                    1 if i in converging else len(users[i]),
                )
            is_counted = self._is_counted(values[i], inputs)
            ended = [values.pop(j) for j in set(steps[i].inputs) if users[j][0] == i]
            if any(x.buffers for x in _flat([*ended, values[i]])):
                self._storage.keep_only(_flat(values.values()))
            # A kernel for a class of sizes is told at run time how long a pack takes.
            if is_counted and not self._storage.sizes.symbols:
                stretch += costs.own_work(self._graph, steps[i])
            if stretch > _LONG_STRETCH:
                spend(stretch)
                pause_if_due()
                stretch = 0
        spend(stretch + _LEAST_STRETCH)
        return [values[i] for i in wanted]

    def _is_counted(self, value: Any, inputs: Sequence[Any]) -> bool:
        """Whether a step goes through all its entries. A span counts its own work, with that of the
        formulas that it asks."""
        if self._active is None:
            return True
        is_formula = isinstance(value, Computed) and value.shape
        return not (is_formula or any(isinstance(x, spans.Confined) for x in inputs))

    def _made_movable(self, i: int, values: dict[int, Any]) -> list[int]:
        """The values that items take along, if they may change lanes during this step."""
        if i not in self._refills:
            return []
        self._largest.clear()
        carried = [j for j in self._refills[i].carried if j in values]
        values.update({j: refill.movable(self._storage, values[j]) for j in carried})
        return carried

    def _inputs(self, i: int, values: dict[int, Any], users: Mapping[int, list[int]]) -> list[Any]:
        """Those that the step writes to are in memory that nothing else needs."""
        step, claimed = self._graph.steps[i], {}
        written = len(step.detail.results) if step.kind == "loop" else step.kind == "put"
        for place, j in enumerate(step.inputs[:written]):
            if step.kind == "put" or values[j].shape:
                is_last = users[j][0] == i and step.inputs.count(j) == 1
                is_ours = is_last and self._storage.owns(values[j]) and self._frees(j, values)
                claimed[place] = values[j] if is_ours else self._storage.copy(values[j])
        return [
            claimed[place] if place in claimed else values[j] for place, j in enumerate(step.inputs)
        ]

    def _frees(self, i: int, values: dict[int, Any]) -> bool:
        """Copy the values that still read an allocation, unless they are as large as it is."""
        array = values[i].array
        readers = [
            j for j, x in values.items() if j != i and any(array in y.buffers for y in _flat([x]))
        ]
        if any(isinstance(values[j], list) for j in readers):
            return False
        whole = (values[j] for j in readers if not isinstance(values[j], spans.Confined))
        if sum(math.prod(x.shape) for x in whole) >= math.prod(values[i].shape):
            return False
        values.update({j: spans.kept(self._storage, values[j]) for j in readers})
        return True

    def _may_overwrite(self, step: Step) -> bool:
        """Whether this step could work in its first input, if it is the last to take that."""
        if step.kind != "call" or costs.signature(self._graph, step) in self._outlined:
            return False
        return step.inputs[0] not in step.inputs[1:] and self._is_new(step.inputs[0]) is True

    def _users(self, given: Collection[int], wanted: Sequence[int]) -> dict[int, list[int]]:
        """For each step that is needed, those that take it, the last first."""
        steps = self._graph.steps
        users = {i: [len(steps)] for i in wanted}
        for i in reversed(range(len(steps))):
            if i in users and i not in given:
                for taken in set(steps[i].inputs):
                    users.setdefault(taken, []).append(i)
        return users

    def _loaded(self, i: int, x: Entries, users: Sequence[Step], uses: int) -> Entries:
        """A primitive loads its own copy. Otherwise an operand is loaded here."""
        is_left_to_call = uses == 1 and users and users[0].kind == "call" and x.dtype.kind in "fc"
        if not isinstance(x, Unread):
            return fusion.settled(self._storage, x, users, uses) if x.cost else x
        if is_left_to_call:
            return x
        if not any(user.kind == "largest" and not user.shape for user in users):
            return self._storage.copy(x)
        with using(lanes().holding(x.dtype)):
            largest = Cell(real(0))

        def watch(scalar: Real) -> None:
            largest.value = larger_magnitude(largest.value, scalar)

        copy = self._storage.copy(x, watch)
        self._largest[i] = largest.value
        return copy

    def _step(self, i: int, inputs: list[Any], values: Mapping[Any, Any], users: list[int]) -> Any:
        step, storage = self._graph.steps[i], self._storage
        if self._active is not None:
            # What is uniform is read from the first lane, whether that is active or not.
            active = ~Mask.none() if i in self._uniform else self._active
            mask = spans.compared(step, inputs, active)
            if found := mask or span_reductions.over_span(storage, step, inputs):
                return found
        match step.kind:
            case "constant":
                return storage.shared(self._constants[i], step.shape, step.dtype)
            case "literal":
                return held(
                    number(np.frombuffer(step.detail, step.dtype)[0], step.dtype), step.dtype
                )
            case "each_item":
                return held(number(True, step.dtype), step.dtype)
            case "positions":
                kind = real if step.dtype.kind == "f" else lambda i: LaneInteger.of(i, step.dtype)
                return spans.Positions(step.shape, step.dtype, lambda index: kind(index[0]))
            case "pick":
                return inputs[0][step.detail]
            case "alike" | "detached" | "tangent_error":
                return inputs[0]
            case "take":
                return indexed.take(storage, step, inputs[0], self._places(step, inputs, 1))
            case "put":
                target, values, mask = inputs[:3]
                is_masked = self._graph.steps[step.inputs[2]].kind != "literal"
                is_masked = is_masked or not any(self._graph.steps[step.inputs[2]].detail)
                places = self._places(step, inputs, 3)
                indexed.put(storage, target, values, mask if is_masked else None, places)
                return target
            case "largest" if not step.shape and step.inputs[0] in self._largest:
                return held(self._largest[step.inputs[0]], step.dtype)
            case "sort" | "argsort":
                is_padded = sorting.is_padded(step, self._graph.inputs_of(step))
                return sorting.sort(storage, step, inputs[0], is_padded)
            case "matmul" if step.detail and not (storage.sizes.symbols or self._outlined):
                may_wait = sparse_products.is_followed(self._graph, i, users)
                return sparse_products.product(storage, step, inputs, may_wait)
            case "ranked" if isinstance(inputs[0], spans.Confined):
                # A subroutine would go through the whole line.
                return selection.ranked(storage, step, *inputs)
            case "call" | "matmul" | "ranked":
                return self._large_step(step, inputs)
            case "callback":
                are_uniform = [j in self._uniform for j in step.inputs]
                return callbacks.call_back(storage, step.detail, inputs, are_uniform)
            case "loop" | "branch":
                write = control.loop if step.kind == "loop" else control.branch
                evaluate = self._inner(i, inputs[0])
                return write(storage, step.detail, inputs, evaluate, self._refills.get(i))
        if views.is_view(step, inputs[0].shape):
            base = fusion.for_shape(self._storage, inputs[0], step.size)
            view = views.view(storage, step, base)
            if isinstance(base, spans.Confined):
                return spans.viewed(base, views.reaches_of(storage, step, base.shape), view)
            return view
        if step.kind in _ON_WHOLE_ARRAYS:
            return _ON_WHOLE_ARRAYS[step.kind](storage, step, *inputs)
        return fusion.elementwise(storage, self._graph, i, inputs, values, self._active is not None)

    def _places(self, step: Step, inputs: Sequence[Entries], first: int) -> indexed.Places:
        shapes = step.shape if step.kind == "take" else inputs[1].shape, inputs[0].shape
        are_uniform = [i in self._uniform for i in step.inputs[first:]]
        return indexed.Places(self._storage, step.detail, shapes, inputs[first:], are_uniform)

    def _inner(self, i: int, condition: Entries) -> control.Evaluate:
        """What evaluates the body of a loop or a branch, whose first input is the condition."""
        step, plan = self._graph.steps[i], self._refills.get(i)
        body, uniform = step.detail, uniform_operands(step, self._uniform)
        if step.kind == "loop" and not plan:
            uniform.add(0)
        # The length of a span's axis is compiled in.
        has_spans = (
            step.kind == "loop" and spans.may_be_in(body) and not self._storage.sizes.symbols
        )

        def evaluate(storage: Storage, operands: Sequence[Entries]) -> list[Entries]:
            active = None
            if self._active is not None or has_spans:
                active = (operands[1] if step.kind == "loop" else condition).at(())
                own_operands = enumerate(operands)
                operands = [
                    x if j in uniform else spans.for_lanes(active, x) for j, x in own_operands
                ]
            refills = plan.inner if plan else None
            own = Evaluation(body, storage, {}, uniform, refills=refills, active=active)
            return own(dict(enumerate(operands)), body.results)

        return evaluate

    def _large_step(self, step: Step, inputs: Sequence[Entries]) -> Any:
        is_new = [self._is_new(i) for i in step.inputs]
        signature = costs.signature(self._graph, step)
        # A subroutine could not keep the factors of a shared matrix from pack to pack.
        if signature not in self._outlined or (step.kind == "call" and is_new[0] is not True):
            results = _traced(self._storage, step, inputs, is_new)
        else:
            if signature not in self._subroutines:
                self._subroutines[signature] = Subroutine(
                    self._storage,
                    step,
                    inputs,
                    lambda own, xs: _traced(own, step, xs, [True] * len(xs)),
                )
            results = self._subroutines[signature](inputs)
        return results if step.kind == "call" else results[0]


def _flat(values: Iterable[Any]) -> Iterator[Entries]:
    """A step with several results has a list of values."""
    return (x for value in values for x in (value if isinstance(value, list) else [value]))


def _traced(
    storage: Storage, step: Step, inputs: Sequence[Entries], is_new: Sequence[Flag | bool]
) -> list[Entries]:
    """The results of a selection, of a product, or of the call of a primitive."""
    if step.kind == "ranked":
        with using(lanes().holding(step.dtype)):
            return [selection.ranked(storage, step, *inputs)]
    if step.kind == "matmul":
        with using(lanes().holding(step.dtype)):
            if step.detail and not storage.sizes.symbols:
                return [sparse_products.product(storage, step, inputs, may_wait=False)]
            large = large_products.product(storage, step, inputs)
            return [large or reductions.matmul(storage, step, *inputs)]
    problem = step.detail
    # A recipe may load an operand more than once, and with its loops unrolled.
    inputs = [storage.copy(x) if x.cost > 4 * fusion.CHEAP else x for x in inputs]
    with using(lanes().holding(problem.dtype)):
        pack = Pack(problem, storage.sizes.of_problem(problem), storage.workspace, inputs, is_new)
        RECIPES[problem.name](pack)
    return pack.results
