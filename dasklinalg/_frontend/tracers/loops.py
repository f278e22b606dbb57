"""Tracing a loop, and the loop and the branch that definitions write."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.arranging import broadcast_to
from dasklinalg._frontend.tracers.constants import lifted, literal
from dasklinalg._frontend.tracers.execution_masks import only_where, within
from dasklinalg._frontend.tracers.masked import GAPS
from dasklinalg._frontend.tracers.nesting import Body
from dasklinalg._frontend.tracers.scopes import ExecutionMask, Scope
from dasklinalg._frontend.tracers.trace import Dependence, active_trace, the_trace
from dasklinalg._frontend.tracers.values import Value, stored_dtype
from dasklinalg._ir.graph import Shape, Step


class Loop:
    """Making one starts its body, for the items that are here and are ``going``."""

    def __init__(
        self, going: Any, most_iterations: int | None = None, is_even: bool = False
    ) -> None:
        """If it ``is_even``, all take the same iterations, so the body needs no mask of its own."""
        trace = self._trace = the_trace()
        self._entry = entry = trace.execution_mask
        first = within(entry, lifted(going, bool))
        self._scope = Scope(entry, trace.scope, entry, trace.scope.depth + 1)
        self._starts: list[Value] = []
        self._state: list[int] = []
        self.iteration = self._parameter(
            "parameter", (), np.dtype(np.int64), None, Dependence.CONSTANTS
        )
        if most_iterations is not None:
            trace.integers.bounds[self.iteration.number] = 0, max(most_iterations - 1, 0)
        self.going = self.carry(first)
        if not is_even:
            self._scope.base = ExecutionMask(self.going.number, entry)
        self.base = self._scope.base
        trace.scope, trace.execution_mask = self._scope, self.base

    def _parameter(
        self, kind: str, shape: Shape, dtype: Any, detail: Any, source: Dependence
    ) -> Any:
        step = Step(kind, (), shape, stored_dtype(dtype), detail)
        number = self._trace.append(step, self._scope, self._entry, source)
        return Value(self._trace, number, shape, dtype)

    def carry(self, start: Value) -> Any:
        """A new part of the state, as it is at the start of an iteration."""
        slot = len(self._state)
        value = self._parameter("state", start.shape, start.dtype, slot, Dependence.EACH_ITEM)
        GAPS.note_state(value, start)
        self._starts.append(start.copy())
        self._state.append(value.number)
        return value

    def abandon(self) -> None:
        assert self._scope.parent
        self._scope.is_open = False
        self._trace.scope, self._trace.execution_mask = self._scope.parent, self._entry

    def close(self, going: Value, ends: Sequence[Value], is_skippable: bool = False) -> list[Any]:
        """The last state, from that at the end of an iteration.

        For an item that is no longer going, that must be the state at the start of the iteration.
        If it ``is_skippable``, it means nothing for those that are not here, so a pack may skip it.
        """
        trace, after = self._trace, tuple(x.number for x in (going, *ends))
        self.abandon()
        body = Body(self._scope, self.iteration.number, tuple(self._state), after)
        starts = tuple(x.number for x in self._starts)
        execution_mask = self._entry if is_skippable else trace.scope.base
        place = trace.scope, execution_mask, Dependence.EACH_ITEM
        loop = trace.append(Step("loop", starts, (), np.dtype(np.int32), body), *place)
        results = []
        for slot, x in enumerate(self._starts):
            if after[slot] != self._state[slot]:
                pick = Step("pick", (loop,), x.shape, stored_dtype(x.dtype), slot)
                x = Value(trace, trace.append(pick, *place), x.shape, x.dtype)
            elif x.shape:
                # As state, which the loop might write to, it would be copied first.
                same = Step("broadcast", (x.number,), x.shape, stored_dtype(x.dtype))
                node = trace.nodes[after[slot]]
                trace.nodes[after[slot]] = node._replace(step=same, execution_mask=self.base)
            results.append(x)
        return results[1:]


def _like(old: Value, new: Any) -> Any:
    return broadcast_to(lifted(new, old.dtype), old.shape)


def repeat(count: Any, body: Callable[..., Sequence[Any]], state: Sequence[Any]) -> list[Any]:
    """``state = body(*state)``, as often as each item's own count says."""
    count = lifted(count, np.int64)
    loop = Loop(count > 0, 1 << 62)
    before = [loop.carry(x) for x in state]
    after = [
        np.where(loop.going, _like(old, new), old)
        for old, new in zip(before, body(*before), strict=True)
    ]
    going = loop.going & (loop.iteration + literal(1, np.int64) < count)
    return loop.close(going, after, is_skippable=True)


def iterate(
    most: int, body: Callable[..., Sequence[Any]], state: Sequence[Any], going: Any = True
) -> list[Any]:
    """``going, *state = body(*state)`` while each item is going, but at most so many times."""
    loop = Loop(going, most)
    before = [loop.carry(lifted(x)) for x in state]
    goes_on, *found = body(*before)
    pairs = zip(before, found, strict=True)
    after = [np.where(loop.going, _like(old, new), old) for old, new in pairs]
    is_early = loop.iteration < literal(most - 1, np.int64)
    return loop.close(loop.going & goes_on & is_early, after, is_skippable=True)


def for_each(count: int, body: Callable[..., Sequence[Any]], state: Sequence[Any]) -> list[Any]:
    """``state = body(i, *state)`` for each ``i`` below the count. The body may write to the state.

    On numbers it is a plain loop.
    """
    if active_trace() is None:
        state = [np.array(x) for x in state]
        for i in range(count):
            state = body(i, *state)
        return list(state)
    loop = Loop(True, count, is_even=True)
    before = [loop.carry(lifted(x)) for x in state]
    after = body(loop.iteration.as_python(), *(x.copy() for x in before))
    going = loop.going & (loop.iteration < literal(count - 1, np.int64))
    return loop.close(going, list(map(_like, before, after)), is_skippable=True)


def branch(condition: Any, body: Callable[[], Sequence[Any]], otherwise: Sequence[Any]) -> Any:
    """``body() if condition else otherwise``"""
    with only_where(condition):
        found = [_like(old, new).copy() for old, new in zip(otherwise, body(), strict=True)]
    return [np.where(condition, new, old) for old, new in zip(otherwise, found, strict=True)]
