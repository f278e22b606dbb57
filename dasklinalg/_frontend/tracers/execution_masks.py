"""Splitting the matrices by a condition, and bringing them together again."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

from dasklinalg._frontend.tracers.scopes import Guard
from dasklinalg._frontend.tracers.trace import the_recorder
from dasklinalg._frontend.tracers.values import Value, record, value_of


def _combined(kind: str, x: Value, y: Value) -> Any:
    return record(kind, [x, y], y.shape, bool)


def within(guard: Guard, condition: Any) -> Any:
    """The condition, but false outside the guard. None stands for true."""
    if guard.mask is None:
        return condition
    if condition is None:
        return value_of(guard.mask)
    with the_recorder().unguarded():
        return _combined("bitwise_and", value_of(guard.mask), condition)


def halves(condition: Value) -> tuple[Guard, Guard]:
    """The matrices that are here and meet the condition, and those that do not."""
    recorder = the_recorder()
    with recorder.unguarded():
        conditions = condition, record("invert", [condition], (), bool)
    first, second = (
        Guard(within(recorder.guard, x).number, recorder.guard, condition=x.number)
        for x in conditions
    )
    first.sibling, second.sibling = second, first
    return first, second


def union(guards: Sequence[Guard], ceiling: Guard) -> Guard:
    """Of guards that have no matrix in common, and that the ceiling includes."""
    left = list(guards)
    while True:
        half = next((x for x in left if x is not ceiling and _is_complete(x, left)), None)
        if half and half.parent:
            left = [half.parent, *(x for x in left if x is not half and x is not half.sibling)]
        elif len(left) > 1 and any(x.parts for x in left):
            left = [part for x in left for part in x.parts or [x]]
        else:
            break
    if len(left) == 1:
        return left[0]
    with the_recorder().unguarded():
        masks = (within(x, None) for x in left)
        mask = functools.reduce(functools.partial(_combined, "bitwise_or"), masks)
    return Guard(mask.number, ceiling, parts=tuple(left))


def _is_complete(half: Guard, others: Sequence[Guard]) -> bool:
    return half.sibling is not None and (half.sibling.has_failed or half.sibling in others)


def telling_apart(guards: Sequence[Guard]) -> list[Value]:
    """For each but the last, a condition that holds for it and for none of the others."""
    if len(guards) == 2 and guards[0].sibling is guards[1] and guards[0].condition is not None:
        return [value_of(guards[0].condition)]
    return [within(guard, None) for guard in guards[:-1]]


@contextlib.contextmanager
def only_where(condition: Value) -> Iterator[None]:
    """The steps in this block mean nothing for other matrices, so a pack may skip them."""
    recorder = the_recorder()
    before = recorder.guard
    recorder.guard = Guard(within(before, condition).number, before)
    try:
        yield
    finally:
        recorder.guard = before
