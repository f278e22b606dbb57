"""Which loops and branches refill their idle lanes, and how soon. `refill.py` says how."""

from __future__ import annotations

import enum
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from dasklinalg._codegen.lanes import spans
from dasklinalg._codegen.lanes.numbers import lanes
from dasklinalg._ir import costs
from dasklinalg._ir.graph import Graph, Step
from dasklinalg._ir.kinds import KINDS

#: In instructions: an exchange with its mispredicted jumps, and one entry of one item in it.
_WORK_OF_AN_EXCHANGE, _WORK_OF_A_SWAP = 150, 3
#: Few items take so many more iterations than their neighbours that a longer wait would end.
_LONGEST_WAIT = 16
#: A branch is taken once, so it must outweigh an exchange by far.
_EXCHANGES_IN_A_BRANCH = 4
#: Of the whole graph's work. This bounds the number of reserves, and so the time to compile them.
_LEAST_SHARE = 1 / 16
#: Of what the items of a pack carry. The reserve holds as much again.
_MOST_BYTES = 1 << 21
#: Beyond this, the pack and the reserve push each other out of the second cache.
_MOST_CACHED_BYTES, _SLOWNESS_BEYOND_THE_CACHE = 1 << 18, 4
#: Of an entry whose place differs from lane to lane, in each lane.
_WORK_OF_A_GATHER = 4


class Refill(NamedTuple):
    """Of a loop or a branch that refills its lanes, or has one inside that does."""

    #: The values beside its own state that an item needs during it or after it.
    carried: tuple[int, ...]
    #: The instructions for which lanes may idle, summed over them. None is for ever. As in renting
    #: skis, an exchange is due once idling has cost as much as it would.
    patience: int | None
    inner: Mapping[int, Refill]


def refills_of(graph: Graph, shared: Collection[int]) -> dict[int, Refill]:
    """By step, if all items have these operands in common."""
    # A user's function would notice the order of the items, and those that are done twice.
    if lanes().count == 1 or graph.calls_python:
        return {}
    return _refills(graph, shared, 0, _LEAST_SHARE * costs.total_work(graph))


def _refills(
    graph: Graph, uniform: Collection[int], around: int, least_work: float
) -> dict[int, Refill]:
    """An item has ``around`` entries outside this graph."""
    common, found = graph.steps_on(uniform), {}
    for number, step in enumerate(graph.steps):
        if not step.body or number in common or costs.work(step, ()) < least_work:
            continue
        # Items could not take their spans along to other lanes.
        if spans.may_be_in(step.body):
            continue
        if (is_loop := step.kind == "loop") and not _may_be_out_of_step(step.body):
            continue
        state = len(step.body.results) if is_loop else 0
        carried = tuple(
            i
            for i, users in enumerate(graph.users[:number])
            if i not in common and users and (users[-1] > number or i in step.inputs[state:])
        )
        stored = (*(_viewed(graph, i) for i in carried), *graph.inputs_of(step)[:state])
        entries = around + sum(x.size * (2 if x.dtype.kind == "c" else 1) for x in stored)
        if 8 * entries * lanes().count > _MOST_BYTES:
            continue
        least = least_work / (costs.USUAL_ITERATIONS if is_loop else 1)
        inner = _refills(step.body, uniform_operands(step, common), entries, least)
        patience = _patience(step, entries)
        # A branch around a loop that refills would only do the same again.
        patience = None if inner and not is_loop else patience
        if inner or patience is not None:
            found[number] = Refill(carried, patience, inner)
    return found


def uniform_operands(step: Step, common: Collection[int]) -> set[int]:
    """Of the body of a loop or a branch, but for the number of the iteration."""
    if step.kind == "branch":
        return {own for own, i in enumerate(step.inputs[1:]) if i in common}
    state = len(step.detail.results)
    return {own for own, i in enumerate(step.inputs, 1) if i in common and own > state}


def _viewed(graph: Graph, number: int) -> Step:
    """The step whose memory this one has."""
    step = graph.steps[number]
    return _viewed(graph, step.inputs[0]) if KINDS[step.kind].family == "view" else step


def _patience(step: Step, entries: int) -> int | None:
    count = lanes().count
    exchange = _WORK_OF_AN_EXCHANGE + entries * _WORK_OF_A_SWAP * (1 + count // 3)
    exchange //= lanes().registers
    if 8 * entries * count > _MOST_CACHED_BYTES:
        exchange *= _SLOWNESS_BEYOND_THE_CACHE
    longest = _LONGEST_WAIT if step.kind == "loop" else 1 / _EXCHANGES_IN_A_BRANCH
    return exchange * count if exchange <= longest * costs.total_work(step.detail) else None


class _Source(enum.IntEnum):
    """What of a loop a value depends on."""

    NEITHER = 0
    COUNTER = 1
    STATE = 2


def _may_be_out_of_step(body: Graph) -> bool:
    """Whether the items of a pack may be at different iterations of this loop.

    A loop whose end does not depend on its state may count on all items ending together, and have
    no execution mask. So may one inside it that is as long as the number of its iteration says.
    """
    fixed = [_Source.NEITHER] * (len(body.operands) - len(body.results) - 1)
    sources = _sources(body, _operands_of_loop(body, _Source.COUNTER, fixed))
    if sources[body.results[0]] < _Source.STATE:
        return False
    gathered = 0
    for graph, own, repeats in _nested(body, sources, 1):
        for step in graph.steps:
            first_index = {"take": 1, "put": 3}.get(step.kind, len(step.inputs))
            if any(own[i] == _Source.COUNTER for i in step.inputs[first_index:]):
                part = step if step.kind == "take" else graph.steps[step.inputs[1]]
                gathered += repeats * part.size
        if repeats > 1 and graph.results and own[graph.results[0]] == _Source.COUNTER:
            return False
    # What the counter indexes is one vector only while all lanes have the same.
    return gathered * _WORK_OF_A_GATHER * lanes().count <= costs.total_work(body) // 4


def _operands_of_loop(body: Graph, counter: _Source, fixed: Sequence[_Source]) -> list[_Source]:
    """Whether an item is going does not count as state, since every loop has that."""
    return [counter, _Source.NEITHER, *[_Source.STATE] * (len(body.results) - 1), *fixed]


def _sources(graph: Graph, operands: Sequence[_Source]) -> list[_Source]:
    found = list(operands)
    for step in graph.steps[len(operands) :]:
        found.append(max((found[i] for i in step.inputs), default=_Source.NEITHER))
    return found


def _nested(
    graph: Graph, sources: list[_Source], repeats: int
) -> Iterator[tuple[Graph, list[_Source], int]]:
    """The graph and the bodies in it, each with the sources of its steps, and how often it runs."""
    yield graph, sources, repeats
    for step in graph.steps:
        given = [sources[i] for i in step.inputs]
        if step.kind == "loop":
            fixed = given[len(step.detail.results) :]
            own = _sources(step.detail, _operands_of_loop(step.detail, _Source.NEITHER, fixed))
            yield from _nested(step.detail, own, repeats * costs.USUAL_ITERATIONS)
        elif step.kind == "branch":
            yield from _nested(step.detail, _sources(step.detail, given[1:]), repeats)
