"""Replaying a graph, with a tangent of each value for each of several directions."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._frontend.derivatives.differences import tangents_of_callback
from dasklinalg._frontend.derivatives.rules import (
    CALL_RULES,
    FORMULAS,
    STEP_RULES,
    or_zero,
    to_be_differentiated,
    with_tangent_error,
)
from dasklinalg._frontend.derivatives.subgraphs import Subgraph, subgraph_of
from dasklinalg._frontend.tracers.arranging import spread
from dasklinalg._frontend.tracers.callbacks import emit_callback
from dasklinalg._frontend.tracers.calls import emit_call
from dasklinalg._frontend.tracers.constants import converted, literal, positions
from dasklinalg._frontend.tracers.execution_masks import only_where
from dasklinalg._frontend.tracers.loops import Loop
from dasklinalg._frontend.tracers.nesting import replaying
from dasklinalg._frontend.tracers.values import emit
from dasklinalg._ir.callbacks import Callback
from dasklinalg._ir.graph import Graph, Step
from dasklinalg._ir.operations import Problem


class Unit(NamedTuple):
    """The tangent of a vector of which one entry moves. A slice that leaves it out has none."""

    place: int


class Dual(NamedTuple):
    value: Any
    #: One for each direction.
    tangents: Sequence[Any]

    @property
    def moves(self) -> bool:
        return any(d is not None for d in self.tangents)

    def tangent(self, direction: int) -> Any:
        if not isinstance(d := self.tangents[direction], Unit):
            return d
        return converted(positions(len(self.value)) == literal(d.place, np.int32), self.value.dtype)


def _dual(value: Any, tangents: Sequence[Any]) -> Dual:
    """With each tangent in the form of the value."""
    if value.dtype.kind not in "fc":
        return Dual(value, [None] * len(tangents))
    fitted = (d if d is None else spread(converted(d, value.dtype), value.shape) for d in tangents)
    return Dual(value.copy(), [d if d is None else d.copy() for d in fitted])


def pushed(function: Subgraph, arguments: Sequence[Dual]) -> list[Dual]:
    """The function's results."""
    still = [None] * len(arguments[0].tangents)
    return _replayed(function.graph, [*arguments, *(Dual(x, still) for x in function.captured)])


def _replayed(graph: Graph, operands: Sequence[Dual]) -> list[Dual]:
    found: list[Any] = []
    directions = len(operands[0].tangents) if operands else 0
    for step, users in replaying(graph):
        inputs = [found[i] for i in step.inputs]
        match step.kind:
            case "operand":
                found.append(operands[step.detail])
            case "pick":
                found.append(inputs[0][step.detail])
            case "call":
                found.append(_call(step.detail, inputs, [graph.steps[i].detail for i in users]))
            case "callback":
                found.append(_callback(step.detail, inputs[0].value, inputs[1:], directions))
            case "branch":
                with only_where(inputs[0].value):
                    results = _replayed(step.detail, inputs[1:])
                found.append([Dual(x, tangents or [None] * directions) for x, tangents in results])
            case "loop":
                found.append(_loop(step.detail, inputs))
            case "tangent_error":
                found.append(_tangent_error(*inputs))
            case _:
                found.append(_step(step, inputs, directions))
    return [found[number] for number in graph.results]


def _step(step: Step, inputs: Sequence[Dual], directions: int) -> Dual:
    values = [x.value for x in inputs]
    result = emit(step.kind, values, step.shape, step.dtype, step.detail)

    def tangent(direction: int) -> Any:
        given = [x.tangents[direction] for x in inputs]
        if step.dtype.kind not in "fc" or all(d is None for d in given):
            return None
        if step.kind == "slice" and isinstance(unit := given[0], Unit):
            (start, stride), places = step.detail[0], range(len(values[0]))
            if unit.place not in places[start :: stride or 1][: step.size]:
                return None
            if not step.shape:
                return literal(1, step.dtype)
        return STEP_RULES[step.kind](step, values, [x.tangent(direction) for x in inputs], result)

    return _dual(result, list(map(tangent, range(directions))))


def _tangent_error(worst: Dual, error: Dual, allowed: Dual, floor: Dual) -> Dual:
    directions = range(len(error.tangents))
    found = with_tangent_error(worst.value, error.value, allowed.value, floor.value)
    for direction in directions:
        if (own := error.tangent(direction)) is not None:
            room = or_zero(allowed.tangent(direction), allowed.value)
            found = np.fmax(found, abs(own) / (floor.value + abs(room)))
            found = with_tangent_error(found, own, room, floor.value)
    return Dual(found, [None for _ in directions])


def _call(problem: Problem, operands: Sequence[Dual], picked: Collection[int]) -> list[Dual]:
    values, directions = [x.value for x in operands], range(len(operands[0].tangents))
    results = emit_call(problem, values)
    outputs = [x if i in picked else None for i, x in enumerate(results[:-1])]
    found: list[list[Any]] = [[None for _ in directions] for _ in results]
    is_needed = any(x is not None and x.dtype.kind in "fc" for x in outputs)
    if not is_needed or problem.is_empty or not any(x.moves for x in operands):
        return list(map(Dual, results, found))
    if problem.name in FORMULAS:

        def formula(*own: Any) -> list[Any]:
            given = dict(zip(problem.given, own, strict=True))
            made = FORMULAS[problem.name](problem, results[:-1], **given)
            return [made[i] if x is not None else results[i] for i, x in enumerate(outputs)]

        with to_be_differentiated():
            function = subgraph_of(formula, values)
        for i, x in enumerate(pushed(function, operands)):
            found[i] = list(map(x.tangent, directions))
    else:
        for direction in directions:
            tangents = [x.tangent(direction) for x in operands]
            if any(d is not None for d in tangents):
                rule = CALL_RULES[problem.name]
                for i, d in enumerate(rule(problem.options, results[:-1], *values, *tangents)):
                    found[i][direction] = d
    return list(map(_dual, results, found))


def _callback(
    callback: Callback, is_active: Any, operands: Sequence[Dual], directions: int
) -> list[Dual]:
    values = [x.value for x in operands]
    results = emit_callback(callback, is_active, values)
    given = [[x.tangent(direction) for x in operands] for direction in range(directions)]
    found = tangents_of_callback(callback, is_active, values, given)
    return [_dual(x, [tangents[i] for tangents in found]) for i, x in enumerate(results)]


def _moving_results(graph: Graph, operands: Sequence[bool]) -> list[bool]:
    """Which may have a tangent, if these operands have."""
    moves: list[Any] = []
    for step in graph.steps:
        inputs = [moves[i] for i in step.inputs]
        match step.kind:
            case "operand":
                moves.append(operands[step.detail])
            case "call" | "callback":
                moves.append([any(inputs)] * (len(step.detail.outputs) + 1))
            case "branch":
                moves.append(_moving_results(step.detail, inputs[1:]))
            case "loop":
                moves.append(_moving_state(step.detail, inputs))
            case _:
                own = inputs[0][step.detail] if step.kind == "pick" else any(inputs)
                moves.append(own and step.dtype.kind in "fc")
    return [moves[number] for number in graph.results]


def _moving_state(body: Graph, inputs: Sequence[bool]) -> list[bool]:
    state, fixed = list(inputs[: len(body.results)]), inputs[len(body.results) :]
    while True:
        after = list(map(max, state, _moving_results(body, [False, *state, *fixed])))
        if after == state:
            return state
        state = after


def _loop(body: Graph, inputs: Sequence[Dual]) -> list[Dual]:
    """The tangents become further state."""
    count, directions = len(body.results), range(len(inputs[0].tangents))
    places = [
        (slot, direction)
        for direction in directions
        for slot, moves in enumerate(
            _moving_state(body, [x.tangents[direction] is not None for x in inputs])
        )
        if moves
    ]

    def flat(state: Sequence[Dual]) -> list[Any]:
        tangents = (or_zero(state[i].tangent(j), state[i].value) for i, j in places)
        return [*(x.value for x in state[:count]), *tangents]

    def duals(arrays: Sequence[Any]) -> list[Dual]:
        tangents = dict(zip(places, arrays[count:], strict=True))
        return [Dual(arrays[i], [tangents.get((i, j)) for j in directions]) for i in range(count)]

    going, *starts = flat(inputs)
    loop = Loop(going)
    before = duals([loop.going, *map(loop.carry, starts)])
    iteration = Dual(loop.iteration, [None for _ in directions])
    after, *ends = flat(_replayed(body, [iteration, *before, *inputs[count:]]))
    return duals([going, *loop.close(after, ends)])
