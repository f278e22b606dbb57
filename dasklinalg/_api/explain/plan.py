"""The blocks and tasks of a call, read off the layers that the call itself would build."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import dask.array as da

from dasklinalg._api.explain.explanation import counted
from dasklinalg._api.lazy import lazy_results
from dasklinalg._api.lazy.chunks import operand_chunks
from dasklinalg._api.lazy.in_place import local_scheduler
from dasklinalg._api.lazy.windows import windows_of
from dasklinalg._inputs.dask_arrays import Chunks, is_in_memory, meta_module, plans_queries
from dasklinalg._ir.shapes import Operand, batch_shape
from dasklinalg._runtime import BlockTask


def plan_of(task: BlockTask, operands: Sequence[Operand], is_eager: bool) -> tuple[Chunks, str]:
    """The chunks of the batch, and the plan in words."""
    batch = batch_shape(task.function, operands)
    items = counted(math.prod(batch), "item") if task.sizes_known else "an unknown number of items"
    if is_eager:
        return tuple((n,) for n in batch), f"An eager call runs its {items} at once, without tasks."
    # A lazy call copies an array in memory, but not what a broadcast repeats.
    light = [
        x._replace(array=weightless(x.array, x.array.shape))
        if is_in_memory(x.array) and x.array.ndim and not windows_of(x.array)
        else x
        for x in operands
    ]
    arrays, in_place = lazy_results(task, light)
    results = list(arrays.values())
    chunks = results[0].chunks[: len(batch)]
    blocks = math.prod(map(len, chunks))
    size = f" of up to {_shape(map(max, chunks))}" * (blocks > 1)
    text = f"The call has {items} in {counted(blocks, 'block')}{size}. "
    if in_place and local_scheduler(None, results):
        text += f"Its own compute() runs {counted(blocks, 'task')} in place. "
    elif plans_queries():
        text += f"It has {counted(blocks, 'task')} of its own. "
    else:
        text += f"It adds {counted(_added_tasks(results, operands), 'task')} to the graph. "
    changes = (_change(x, operand_chunks(x, batch, chunks)) for x in operands)
    return chunks, text + (" ".join(filter(None, changes)) or "Nothing is rechunked.")


def _change(operand: Operand, chunks: Chunks) -> str:
    name, array = operand.field.name, operand.array
    # NaN differs from itself, but its text does not.
    if not isinstance(array, da.Array) or str(array.chunks) == str(chunks):
        return ""
    if windows_of(array):
        return f"It cuts {name} anew from the image behind its windows."
    return (
        f"It rechunks {name} from {_shape(map(max, array.chunks))} to {_shape(map(max, chunks))}."
    )


def weightless(like: Any, shape: Sequence[int]) -> Any:
    xp = meta_module(like)
    return xp.broadcast_to(xp.zeros((), like.dtype), shape)


def _added_tasks(results: Sequence[da.Array], operands: Sequence[Operand]) -> int:
    """A layer that depends on no other holds data."""
    given = {name for x in operands for name in getattr(getattr(x.array, "dask", 0), "layers", ())}
    layers = {
        name: x for y in results for name, x in y.dask.layers.items() if y.dask.dependencies[name]
    }
    return sum(len(layer) for name, layer in layers.items() if name not in given)


def _shape(lengths: Iterable[Any]) -> str:
    return " x ".join("?" if math.isnan(length) else f"{length:,}" for length in lengths)
