"""Recording a loop, and the loop and the branch that definitions write."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.arranging import broadcast_to
from dasklinalg._frontend.tracers.constants import lifted, literal
from dasklinalg._frontend.tracers.execution_masks import only_where, within
from dasklinalg._frontend.tracers.masked import Gaps
from dasklinalg._frontend.tracers.nesting import Body
from dasklinalg._frontend.tracers.scopes import Guard, Scope
from dasklinalg._frontend.tracers.trace import Source, active_recorder, the_recorder
from dasklinalg._frontend.tracers.values import Value, stored_dtype
from dasklinalg._ir.graph import Shape, Step


class Loop:
    """Making one starts its body, for the matrices that are here and are ``going``."""

    def __init__(self, going: Any, most_turns: int | None = None, is_even: bool = False) -> None:
        """If it ``is_even``, all take the same turns, and so the body needs no mask of its own."""
        recorder = self._recorder = the_recorder()
        self._entry = entry = recorder.guard
        first = within(entry, lifted(going, bool))
        self._scope = Scope(entry, recorder.scope, entry, recorder.scope.depth + 1)
        self._starts: list[Value] = []
        self._state: list[int] = []
        self.turn = self._parameter("parameter", (), np.dtype(np.int64), None, Source.CONSTANTS)
        if most_turns is not None:
            recorder.integers.bounds[self.turn.number] = 0, max(most_turns - 1, 0)
        self.going = self.carry(first)
        if not is_even:
            self._scope.base = Guard(self.going.number, entry)
        self.base = self._scope.base
        recorder.scope, recorder.guard = self._scope, self.base

    def _parameter(self, kind: str, shape: Shape, dtype: Any, detail: Any, source: Source) -> Any:
        step = Step(kind, (), shape, stored_dtype(dtype), detail)
        number = self._recorder.append(step, self._scope, self._entry, source)
        return Value(self._recorder, number, shape, dtype)

    def carry(self, start: Value) -> Any:
        """A new part of the state, as it is at the start of a turn."""
        slot = len(self._state)
        value = self._parameter("state", start.shape, start.dtype, slot, Source.EACH_MATRIX)
        self._recorder.part(Gaps).note_state(value, start)
        self._starts.append(start.copy())
        self._state.append(value.number)
        return value

    def abandon(self) -> None:
        assert self._scope.parent
        self._scope.is_open = False
        self._recorder.scope, self._recorder.guard = self._scope.parent, self._entry

    def close(self, going: Value, ends: Sequence[Value], is_guarded: bool = False) -> list[Any]:
        """The last state, from that at the end of a turn.

        For a matrix that is no longer going, that must be the state at the start of the turn.
        If it ``is_guarded``, it means nothing for those that are not here, so a pack may skip it.
        """
        recorder, after = self._recorder, tuple(x.number for x in (going, *ends))
        self.abandon()
        body = Body(self._scope, self.turn.number, tuple(self._state), after)
        starts = tuple(x.number for x in self._starts)
        guard = self._entry if is_guarded else recorder.scope.base
        place = recorder.scope, guard, Source.EACH_MATRIX
        loop = recorder.append(Step("loop", starts, (), np.dtype(np.int32), body), *place)
        results = []
        for slot, x in enumerate(self._starts):
            if after[slot] != self._state[slot]:
                pick = Step("pick", (loop,), x.shape, stored_dtype(x.dtype), slot)
                x = Value(recorder, recorder.append(pick, *place), x.shape, x.dtype)
            results.append(x)
        return results[1:]


def _like(old: Value, new: Any) -> Any:
    return broadcast_to(lifted(new, old.dtype), old.shape)


def repeat(count: Any, body: Callable[..., Sequence[Any]], state: Sequence[Any]) -> list[Any]:
    """``state = body(*state)``, as often as each matrix's own count says."""
    count = lifted(count, np.int64)
    loop = Loop(count > 0, 1 << 62)
    before = [loop.carry(x) for x in state]
    after = [
        np.where(loop.going, _like(old, new), old)
        for old, new in zip(before, body(*before), strict=True)
    ]
    going = loop.going & (loop.turn + literal(1, np.int64) < count)
    return loop.close(going, after, is_guarded=True)


def for_each(count: int, body: Callable[..., Sequence[Any]], state: Sequence[Any]) -> list[Any]:
    """``state = body(i, *state)`` for each ``i`` below the count. The body may write to the state.

    On numbers it is a plain loop.
    """
    if active_recorder() is None:
        state = [np.array(x) for x in state]
        for i in range(count):
            state = body(i, *state)
        return list(state)
    loop = Loop(True, count, is_even=True)
    before = [loop.carry(lifted(x)) for x in state]
    after = body(loop.turn.as_python(), *(x.copy() for x in before))
    going = loop.going & (loop.turn < literal(count - 1, np.int64))
    return loop.close(going, list(map(_like, before, after)), is_guarded=True)


def branch(condition: Any, body: Callable[[], Sequence[Any]], otherwise: Sequence[Any]) -> Any:
    """``body() if condition else otherwise``"""
    with only_where(condition):
        found = [_like(old, new).copy() for old, new in zip(otherwise, body(), strict=True)]
    return [np.where(condition, new, old) for old, new in zip(otherwise, found, strict=True)]
