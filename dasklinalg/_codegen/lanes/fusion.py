"""Elementwise steps as formulas, and which formulas are stored and not written out again."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dasklinalg._codegen.lanes import (
    control,
    interleaving,
    spans,
    views,
)
from dasklinalg._codegen.lanes.entries import (
    Computed,
    Entries,
    Entry,
    Index,
    Stored,
    blanking,
    held,
)
from dasklinalg._codegen.lanes.functions.real import dividing_by, half_power
from dasklinalg._codegen.lanes.functions.table import apply, converted, number, select
from dasklinalg._codegen.lanes.numbers import (
    lanes,
    powers_of_two,
    rounded,
)
from dasklinalg._codegen.lanes.storage import Storage
from dasklinalg._ir.graph import Graph, Shape, Step
from dasklinalg._ir.kinds import HALF_POWERS, KINDS

#: A formula of up to this cost is written out again at each use, and none may grow beyond that.
CHEAP, _LONGEST_FORMULA = 2, 70
#: A pack of longer arrays leaves the cache. To store an entry and load it twice then takes as long
#: as to work out a formula of this cost again.
_CACHED_ENTRIES, _COST_OF_MEMORY = 1 << 15, 20


def elementwise(
    storage: Storage,
    graph: Graph,
    i: int,
    inputs: Sequence[Entries],
    values: Mapping[Any, Any],
    has_spans: bool,
) -> Entries:
    """Of the step ``i``, beside the ``values`` that the steps before it have left."""
    step, first, last = graph.steps[i], inputs[0], inputs[-1]
    if isinstance(last, Stored) and step.kind == "conjugate" and not last.finish:
        return replace(last, array=last.array.conj())
    if isinstance(last, Stored) and step.kind == "blank" and step.dtype.kind in "fc":
        blank, earlier = blanking(first.at(())), last.finish or (lambda value: value)
        return replace(last, finish=lambda value: blank(earlier(value)))
    combine, cost = _combination(step, inputs)
    sources = {x: for_shape(storage, x, step.size) for x in inputs}
    # A span may ask for only a few of the entries.
    if not has_spans and interleaving.pays(step, cost):
        spread = [views.spread(storage, sources[x], step.shape) for x in inputs]
        mask: Any = values.get(interleaving.deciding_mask(graph, i))
        is_cheap = mask is not None and mask.cost <= 4 * CHEAP
        is_used = views.spread(storage, mask, step.shape) if is_cheap else None
        return interleaving.interleaved(storage, step, spread, is_used)
    readers = {x: views.broadcast(storage, y, step.shape) for x, y in sources.items()}

    def entry(index: Index) -> Entry:
        entries = {x: read(index) for x, read in readers.items()}
        return combine(*(entries[x] for x in inputs))

    cost += sum(x.cost for x in sources.values())
    buffers = frozenset().union(*(x.buffers for x in sources.values()))
    result = Computed(step.shape, step.dtype, entry, cost=cost, buffers=buffers)
    is_in_memory = not all(storage.sizes.unrolled(step.shape))
    if step.kind == "where" and not first.shape and is_in_memory:
        result = control.Choice(**vars(result), condition=first.at(()), options=inputs[1:])
    return spans.combined(step, [sources[x] for x in inputs], combine, result)


def _combination(step: Step, inputs: Sequence[Entries]) -> tuple[Callable[..., Entry], int]:
    """What makes an entry of the step from those of its inputs, and the cost of that."""
    dtype = inputs[0].dtype
    match step.kind:
        case "blank" if step.dtype.kind in "fc":
            zero = number(0, step.dtype)
            return lambda failed, fill, x: select(failed, fill, x + zero), 2
        case "where" | "blank":
            return select, 1
        case "astype":
            return lambda x: converted(x, dtype, step.dtype), 1
        case "ldexp" if math.prod(inputs[1].shape) == 1:
            factors = powers_of_two(inputs[1].at((0,) * len(inputs[1].shape)))
            return lambda x, _: rounded(math.prod(factors, start=x)), 3
        case "power" if step.dtype.kind == "f" and not inputs[1].shape:
            if (exponent := inputs[1].at(()).literal) in HALF_POWERS:
                return lambda x, _: half_power(x, exponent), 12
        case "divide" if _shares_a_slow_divisor(step, inputs[1]):
            quotient = dividing_by(inputs[1].at((0,) * len(inputs[1].shape)))
            return lambda x, _: quotient(x), 4
    cost = KINDS[step.kind].entry_cost(dtype.kind == "c")
    return lambda *entries: apply(step.kind, dtype, *entries), cost


def _shares_a_slow_divisor(step: Step, divisor: Entries) -> bool:
    is_shared = math.prod(divisor.shape) == 1 and step.size >= 8
    return is_shared and step.dtype == np.float64 and lanes().target.has_slow_divider


def settled(storage: Storage, value: Any, users: Sequence[Step], uses: int) -> Any:
    """The value of a step, in memory if its users would otherwise repeat too much of it."""
    if isinstance(value, list):
        return value
    if not value.shape:
        return held(value.at(()), value.dtype)
    is_costly = value.cost > (CHEAP if uses > 1 else _LONGEST_FORMULA)
    # An array that stays in registers costs nothing to store.
    is_small = all(storage.sizes.unrolled(value.shape))
    is_costly |= value.cost * (uses - 1) > (0 if is_small else 2 * CHEAP)
    if uses == 2 and math.prod(value.shape) > _CACHED_ENTRIES:
        is_costly = value.cost > _COST_OF_MEMORY
    # Each product would store it for itself.
    is_costly |= value.cost > 0 and sum(x.kind == "matmul" and x.size > 1 for x in users) > 1
    return spans.kept(storage, value) if is_costly else value


def for_shape(storage: Storage, x: Entries, size: int) -> Entries:
    """In memory, if a costly entry would be asked for more than once."""
    is_repeated = math.prod(x.shape) < size
    return spans.kept(storage, x) if x.cost > CHEAP and is_repeated else x


def converging(graph: Graph, storage: Storage, users: Mapping[int, list[int]]) -> set[int]:
    """The steps whose uses all end in one formula, in which LLVM works out each entry once."""
    steps, ends = graph.steps, dict[int, int]()

    def end_of(user: int, shape: Shape) -> int | None:
        kind = KINDS[steps[user].kind] if user < len(steps) else None
        if not kind or kind.family != "entrywise" or steps[user].shape != shape:
            return None
        return user if interleaving.pays(steps[user], kind.cost) else ends.get(user, user)

    for i in sorted(users, reverse=True):
        # In registers, storing costs nothing and spares LLVM that search.
        if not all(storage.sizes.unrolled(steps[i].shape)):
            first, *others = {end_of(user, steps[i].shape) for user in users[i]}
            if first is not None and not others:
                ends[i] = first
    return set(ends)
