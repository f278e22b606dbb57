"""A call inside a vectorized function, which becomes steps of its graph."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dasklinalg._api.call import Call, Policy
from dasklinalg._api.results import packed
from dasklinalg._frontend.python import hooks
from dasklinalg._frontend.python.objects.lists import GrownList
from dasklinalg._frontend.tracers.calls import emit_call
from dasklinalg._frontend.tracers.constants import lifted
from dasklinalg._frontend.tracers.expansion import has_two_passes
from dasklinalg._frontend.tracers.status import the_status
from dasklinalg._frontend.tracers.trace import active_trace, refuse, the_trace
from dasklinalg._frontend.tracers.values import Array
from dasklinalg._ir.blame import Blame
from dasklinalg._ir.shapes import Operand, batch_shape


def is_traced(operands: Sequence[Operand], is_eager: bool) -> bool:
    """Inside a vectorized function nothing is lazy, but an eager call on constants can run."""
    if is_eager or active_trace() is None:
        return any(isinstance(operand.array, Array) for operand in operands)
    return True


def trace_operation(function: str, call: Call) -> Any:
    the_trace()  # Refuses a value of a call that has ended.
    policy, problem = call.policy.checked(function), call.problem(function)
    layouts, blame = call.outputs(problem), Blame.of(function, problem)

    def for_one_item(*arrays: Any) -> list[Any]:
        operands: list[Any] = []
        for field, array in zip(problem.operands, arrays, strict=True):
            if field.holds_pivots:
                array = _checked_pivots(function, array, len(operands[0]))
            operands.append(lifted(array, problem.dtype_of(field)).reshape(problem.shape_of(field)))
        *outputs, code = emit_call(problem, operands)
        if has_two_passes(problem):
            the_status().note_doubt(code)
        if policy.raises:
            the_status().check(blame, code)
        pairs = zip(outputs, layouts, strict=True)
        return [*(x.reshape(layout.core).astype(layout.dtype) for x, layout in pairs), code]

    names = [layout.name for layout in layouts]
    return trace_for_each(function, call.operands, for_one_item, names, policy)


def _checked_pivots(function: str, pivots: Any, rows: int) -> Any:
    """Back ends would follow a wrong pivot out of the matrix's memory."""
    is_wrong = ((pivots < 0) | (pivots >= rows)).any()
    cause = f"pivots must be row numbers from 0 to {rows - 1}, as lu_factor gives them"
    status = the_status()
    status.fail(is_wrong, status.fault_at(status.site(), "ValueError", cause, function))
    return np.where(is_wrong, 0, pivots)


def trace_for_each(
    function: str,
    operands: Sequence[Operand],
    for_one_item: Callable[..., list[Any]],
    names: Sequence[str],
    policy: Policy,
) -> Any:
    """A call for each item of the stacks that it gets. ``for_one_item`` gives the code last."""
    batch = batch_shape(function, operands)
    if 0 in batch:
        refuse(f"{function} of a stack without matrices", "Leave the call out.")
    arrays = [lifted(operand.array) for operand in operands]

    def at(number: Any) -> tuple[Any, ...]:
        index = [number] if len(batch) == 1 else np.unravel_index(number, batch)
        parts = []
        for operand, array in zip(operands, arrays, strict=True):
            own = zip(index[len(batch) - operand.batch_ndim :], operand.batch, strict=True)
            parts.append(array[tuple(i if length > 1 else 0 for i, length in own)])
        return tuple(for_one_item(*parts))

    if batch:
        numbers = range(math.prod(batch))
        rows = hooks.listed(lambda add: hooks.for_(numbers, lambda i: add(at(i)), None))
        columns = (
            rows.columns if isinstance(rows, GrownList) else map(np.stack, zip(*rows, strict=True))
        )
        results = [column.reshape(batch + column.shape[1:]) for column in columns]
    else:
        results = for_one_item(*arrays)
    return packed(
        dict(zip([*names, "info"] if policy.return_info else names, results, strict=False))
    )
