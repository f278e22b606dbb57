"""Carrying out a call: as dask layers, or at once."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

from dasklinalg._api.call import Call, size_limit
from dasklinalg._api.inner_calls import is_traced, trace_operation
from dasklinalg._api.interception import Intercepted, is_intercepting
from dasklinalg._api.lazy import lazy_results
from dasklinalg._api.lazy.callers import is_dasks_probe, refuse_as_a_block
from dasklinalg._api.results import packed
from dasklinalg._common.caches import LRU
from dasklinalg._common.errors import BatchError
from dasklinalg._inputs.dask_arrays import is_in_memory
from dasklinalg._ir.shapes import Operand
from dasklinalg._runtime import BlockTask
from dasklinalg._runtime.executable import Executable

#: Of recent eager calls, since checking and preparing a small one takes longer than running it.
_prepared: LRU[Hashable, tuple[BlockTask, Executable | None]] = LRU(128)


def carry_out(function: str, call: Call, is_eager: bool) -> Any:
    if is_intercepting():
        raise Intercepted(function, call, is_eager)
    result = _outputs_of(function, call, is_eager)
    if call.finish is None:
        return result
    if call.policy.return_info:
        return result._replace(result=call.finish(result.result))
    return call.finish(result)


def _outputs_of(function: str, call: Call, is_eager: bool) -> Any:
    if is_traced(call.operands, is_eager):
        return trace_operation(function, call)
    if not is_eager:
        return run_lazily(call.task(function), call.operands)
    check_in_memory(function, call.operands)
    arrays = [operand.array for operand in call.operands]
    key = (
        *(function, call.operation, *call.options.values(), call.unit_axes, call.keepdims),
        *(call.policy.checked(function), size_limit()),
        *[(field.name, type(x), x.shape, x.dtype) for field, x, _ in call.operands],
    )
    found = run_again(key, arrays)
    return run_eagerly(call.task(function), arrays, key) if found is None else found


def run_lazily(task: BlockTask, operands: Sequence[Operand]) -> Any:
    result = packed(*lazy_results(task, operands), task.failures)
    if all(is_in_memory(operand.array) for operand in operands):
        refuse_as_a_block(task)
    return result


def check_in_memory(function: str, operands: Sequence[Operand]) -> None:
    for field, array, _ in operands:
        if not is_in_memory(array):
            raise TypeError(
                f"eager {function}: {field.name} is lazy or still in its file "
                f"({type(array).__name__}). Compute or read it first, or use dasklinalg's lazy "
                "functions."
            )


def run_eagerly(task: BlockTask, arrays: Sequence[Any], key: Hashable = None) -> Any:
    """A key must hold all that the task depends on, with the arrays' types, shapes and dtypes."""
    if key is None:
        return _run(task, None, arrays)
    _prepared[key] = task, (kept := task.kept_for(arrays))
    return _run(task, kept, arrays)


def run_again(key: Hashable, arrays: Sequence[Any]) -> Any:
    """The result of an eager call that was made with this key before, or else None."""
    prepared = _prepared.get(key)
    return None if prepared is None else _run(prepared[0], prepared[1], arrays)


def _run(task: BlockTask, kept: Executable | None, arrays: Sequence[Any]) -> Any:
    try:
        values = task.repeat(kept, arrays) if kept else task(None, *arrays)
    except BatchError:
        if not is_dasks_probe():
            raise
        values = replace(task, failures=replace(task.failures, raises=False))(None, *arrays)
    values = values if len(task.results) > 1 else [values]
    named = {result.name: value for result, value in zip(task.results, values, strict=True)}
    return packed(named, None, task.failures)
