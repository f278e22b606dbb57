"""The three ways to carry out a call: as dask layers, at once, or as steps of a recorded graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dasklinalg._api.call import Call, Policy, size_limit
from dasklinalg._api.results import packed
from dasklinalg._dask import lazy_results
from dasklinalg._dask.callers import is_dasks_probe, is_left_in_a_block
from dasklinalg._errors import BatchError
from dasklinalg._inputs.dask_arrays import is_in_memory
from dasklinalg._language.calls import record_call
from dasklinalg._language.constants import lifted
from dasklinalg._language.failure import Blame, Check
from dasklinalg._language.recording import active_recorder
from dasklinalg._language.shapes import Operand, batch_shape
from dasklinalg._language.values import Value, refuse
from dasklinalg._run import BlockTask
from dasklinalg._run.shortcut import Shortcut

#: The checked tasks of recent eager calls, since checking takes longer than a small call.
_recent_calls: dict[Any, tuple[BlockTask, Shortcut]] = {}
_MOST_RECENT_CALLS = 128


def is_recorded(operands: Sequence[Operand], is_eager: bool) -> bool:
    """Inside a vectorized function nothing is lazy, but an eager call on constants can run."""
    if is_eager or active_recorder() is None:
        return any(isinstance(operand.array, Value) for operand in operands)
    return True


def carry_out(function: str, call: Call, is_eager: bool) -> Any:
    result = _outputs_of(function, call, is_eager)
    if call.finish is None:
        return result
    if call.policy.return_info:
        return result._replace(result=call.finish(result.result))
    return call.finish(result)


def _outputs_of(function: str, call: Call, is_eager: bool) -> Any:
    if is_recorded(call.operands, is_eager):
        return _record(function, call)
    if not is_eager:
        return run_lazily(call.task(function), call.operands)
    key = (
        *(function, call.operation, *call.options.values(), call.unit_axes, call.keepdims),
        *(call.policy.checked(function), size_limit()),
        *[(field.name, array.shape, array.dtype) for field, array, _ in call.operands],
    )
    check_in_memory(function, call.operands)
    arrays = [operand.array for operand in call.operands]
    if (known := _recent_calls.get(key)) is None:
        if len(_recent_calls) >= _MOST_RECENT_CALLS:
            _recent_calls.clear()
        task = call.task(function)
        known = _recent_calls[key] = task, Shortcut(task, arrays)
    task, shortcut = known
    values = shortcut(arrays)
    return run_eagerly(task, arrays) if values is None else _packed(task, values)


def run_lazily(task: BlockTask, operands: Sequence[Operand]) -> Any:
    if all(is_in_memory(operand.array) for operand in operands) and is_left_in_a_block():
        raise TypeError(
            f"{task.function} is lazy, but was called on a block of a dask array, as by map_blocks "
            "or apply_ufunc(dask='parallelized'). Use its namesake in dasklinalg.eager there, or "
            "compute() its result there. Or give it the whole array, with dask='allowed'."
        )
    return packed(*lazy_results(task, operands))


def check_in_memory(function: str, operands: Sequence[Operand]) -> None:
    for field, array, _ in operands:
        if not is_in_memory(array):
            raise TypeError(
                f"eager {function}: {field.name} is lazy or still in its file "
                f"({type(array).__name__}). Compute or read it first, or use dasklinalg's lazy "
                "functions."
            )


def run_eagerly(task: BlockTask, arrays: Sequence[Any]) -> Any:
    try:
        values = task(None, *arrays)
    except BatchError:
        if not is_dasks_probe():
            raise
        values = replace(task, failures=None)(None, *arrays)
    return _packed(task, values if isinstance(values, tuple) else [values])


def _packed(task: BlockTask, values: Sequence[Any]) -> Any:
    if len(values) == 1:
        return values[0]
    return packed({result.name: value for result, value in zip(task.results, values, strict=True)})


def _record(function: str, call: Call) -> Any:
    for operand in call.operands:
        if isinstance(operand.array, Value):
            _ = operand.array.number  # Refuses a value of a call that has ended.
    policy, problem = call.policy.checked(function), call.problem(function)
    layouts, blame = call.outputs(problem), Blame.of(function, problem)

    def for_one_matrix(*arrays: Any) -> list[Any]:
        operands: list[Any] = []
        for field, array in zip(problem.operands, arrays, strict=True):
            if field.kind == "index":
                array = _checked_pivots(function, array, len(operands[0]))
            operands.append(lifted(array, problem.dtype_of(field)).reshape(problem.shape_of(field)))
        *outputs, code = record_call(problem, operands)
        if policy.raises:
            add_checks([Check(blame, code)])
        pairs = zip(outputs, layouts, strict=True)
        return [*(x.reshape(layout.core).astype(layout.dtype) for x, layout in pairs), code]

    names = [layout.name for layout in layouts]
    return record_for_each(function, call.operands, for_one_matrix, names, policy)


def add_checks(checks: Sequence[Check]) -> None:
    """Let these steps fail the innermost vectorized function that is running."""
    recorder = active_recorder()
    assert recorder is not None
    recorder.checks[-1] += checks


def _checked_pivots(function: str, pivots: Any, rows: int) -> Any:
    """Back ends would follow a wrong pivot out of the matrix's memory."""
    is_wrong = ((pivots < 0) | (pivots >= rows)).any()
    cause = f"pivots must be row numbers from 0 to {rows - 1}, as lu_factor gives them"
    add_checks([Check(Blame(function, cause), is_wrong.astype(np.int32))])
    return np.where(is_wrong, 0, pivots)


def record_for_each(
    function: str,
    operands: Sequence[Operand],
    for_one_matrix: Callable[..., list[Any]],
    names: Sequence[str],
    policy: Policy,
) -> Any:
    """Unroll a call over the stacks that it gets. ``for_one_matrix`` gives the info code last."""
    batch = batch_shape(function, operands)
    if 0 in batch:
        refuse(f"{function} of a stack without matrices", "Leave the call out.")
    arrays, rows = [lifted(operand.array) for operand in operands], []
    for index in np.ndindex(batch):
        parts = []
        for operand, array in zip(operands, arrays, strict=True):
            own = zip(index[len(batch) - operand.batch_ndim :], operand.batch, strict=True)
            parts.append(array[tuple(i if length > 1 else 0 for i, length in own)])
        rows.append(for_one_matrix(*parts))
    results = [
        np.stack(column).reshape(batch + column[0].shape) if batch else column[0]
        for column in zip(*rows, strict=True)
    ]
    return packed(
        dict(zip([*names, "info"] if policy.return_info else names, results, strict=False))
    )
