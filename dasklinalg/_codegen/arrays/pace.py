"""How long array code takes, for the choices that its loops need. The unit is the nanosecond."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

from dasklinalg._common.devices import Array
from dasklinalg._ir import costs
from dasklinalg._ir.graph import Graph

#: The recipe of a primitive makes dozens of calls.
_TO_START_A_STEP, _TO_START_A_PRIMITIVE = 3000, 150_000
_BYTES_PER_NANOSECOND = 10
#: Of an iteration's time, what starting its steps may take.
_SHARE_OF_STARTING = 0.1


@functools.lru_cache(maxsize=256)
def for_an_item(body: Graph) -> float:
    """An iteration does its arithmetic, and each of its steps goes through memory."""
    steps = ((own, step) for own in body.every_graph() for step in own.steps)
    passed = sum(
        costs.traversed(step, own.inputs_of(step)).nbytes
        for own, step in steps
        if costs.own_work(own, step)
    )
    return max(costs.nanoseconds(body), passed / _BYTES_PER_NANOSECOND, 1)


def _to_start(body: Graph) -> int:
    steps = body.every_step()
    return sum(_TO_START_A_PRIMITIVE if x.kind == "call" else _TO_START_A_STEP for x in steps)


def to_pick_out(arrays: Sequence[Array], count: int) -> float:
    """So many items of those arrays that are not shared."""
    each = sum(x.nbytes // len(x) for x in arrays if len(x) > 1)
    return 2 * (len(arrays) * _TO_START_A_STEP + count * each / _BYTES_PER_NANOSECOND)


def items_for_loops(graph: Graph) -> int:
    """So many that starting the steps of an iteration takes little of its time. More would only
    leave the cache, in which a plain loop keeps its one item."""
    bodies = (step.detail for step in graph.every_step() if step.kind == "loop")
    items = (_to_start(body) / for_an_item(body) for body in bodies)
    return math.ceil(max(items, default=0) / _SHARE_OF_STARTING)
