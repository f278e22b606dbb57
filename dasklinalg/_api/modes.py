"""Carrying out a call: as dask layers, or at once."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dasklinalg._api.call import Call, size_limit
from dasklinalg._api.inner_calls import is_recorded, record_operation
from dasklinalg._api.results import packed
from dasklinalg._dask import lazy_results
from dasklinalg._dask.callers import is_dasks_probe, is_left_in_a_block
from dasklinalg._errors import BatchError
from dasklinalg._inputs.dask_arrays import is_in_memory
from dasklinalg._language.shapes import Operand
from dasklinalg._run import BlockTask
from dasklinalg._run.shortcut import Shortcut

#: The checked tasks of recent eager calls, since checking takes longer than a small call.
_recent_calls: dict[Any, tuple[BlockTask, Shortcut]] = {}
_MOST_RECENT_CALLS = 128


def carry_out(function: str, call: Call, is_eager: bool) -> Any:
    result = _outputs_of(function, call, is_eager)
    if call.finish is None:
        return result
    if call.policy.return_info:
        return result._replace(result=call.finish(result.result))
    return call.finish(result)


def _outputs_of(function: str, call: Call, is_eager: bool) -> Any:
    if is_recorded(call.operands, is_eager):
        return record_operation(function, call)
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
