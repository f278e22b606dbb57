"""Splitting the items by a condition, and bringing them together again."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

from dasklinalg._frontend.tracers.scopes import ExecutionMask
from dasklinalg._frontend.tracers.trace import the_trace
from dasklinalg._frontend.tracers.values import Value, emit, value_of


def _combined(kind: str, x: Value, y: Value) -> Any:
    return emit(kind, [x, y], y.shape, bool)


def within(mask: ExecutionMask, condition: Any) -> Any:
    """The condition, but false outside the execution mask. None stands for true."""
    if mask.step is None:
        return condition
    if condition is None:
        return value_of(mask.step)
    with the_trace().for_all_items():
        return _combined("bitwise_and", value_of(mask.step), condition)


def halves(condition: Value) -> tuple[ExecutionMask, ExecutionMask]:
    """The items that are here and meet the condition, and those that do not."""
    trace = the_trace()
    with trace.for_all_items():
        conditions = condition, emit("invert", [condition], (), bool)
    first, second = (
        ExecutionMask(
            within(trace.execution_mask, x).number, trace.execution_mask, condition=x.number
        )
        for x in conditions
    )
    first.sibling, second.sibling = second, first
    return first, second


def union(masks: Sequence[ExecutionMask], ceiling: ExecutionMask) -> ExecutionMask:
    """Of execution masks that have no item in common, and that the ceiling includes."""
    left = list(masks)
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
    with the_trace().for_all_items():
        conditions = (within(x, None) for x in left)
        is_in_any = functools.reduce(functools.partial(_combined, "bitwise_or"), conditions)
    return ExecutionMask(is_in_any.number, ceiling, parts=tuple(left))


def _is_complete(half: ExecutionMask, others: Sequence[ExecutionMask]) -> bool:
    return half.sibling is not None and (half.sibling.has_failed or half.sibling in others)


def telling_apart(masks: Sequence[ExecutionMask]) -> list[Value]:
    """For each but the last, a condition that holds for it and for none of the others."""
    if len(masks) == 2 and masks[0].sibling is masks[1] and masks[0].condition is not None:
        return [value_of(masks[0].condition)]
    return [within(mask, None) for mask in masks[:-1]]


@contextlib.contextmanager
def only_where(condition: Value) -> Iterator[None]:
    """The steps in this block mean nothing for other items, so a pack may skip them."""
    trace = the_trace()
    before = trace.execution_mask
    trace.execution_mask = ExecutionMask(within(before, condition).number, before)
    try:
        yield
    finally:
        trace.execution_mask = before
