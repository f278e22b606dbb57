"""The blocks and tasks of a call, read off the layers that the call itself would build."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import dask.array as da

from dasklinalg._api.explain.explanation import counted
from dasklinalg._api.lazy import lazy_results
from dasklinalg._api.lazy.chunks import operand_chunks
from dasklinalg._api.lazy.in_place import local_scheduler
from dasklinalg._api.lazy.windows import windows_of
from dasklinalg._common.devices import array_module
from dasklinalg._inputs.dask_arrays import Chunks, is_in_memory, plans_queries
from dasklinalg._ir.shapes import Operand
from dasklinalg._runtime import BlockTask


class Plan(NamedTuple):
    #: Of the batch.
    chunks: Chunks
    text: str


def eager_plan(batch: tuple[int, ...]) -> Plan:
    text = f"An eager call runs its {counted(math.prod(batch), 'item')} at once, without tasks."
    return Plan(tuple((length,) for length in batch), text)


def lazy_plan(task: BlockTask, operands: Sequence[Operand], batch: tuple[Any, ...]) -> Plan:
    arrays, in_place = lazy_results(task, list(map(_weightless, operands)))
    results = list(arrays.values())
    chunks = results[0].chunks[: len(batch)]
    blocks = math.prod(map(len, chunks))
    if any(map(math.isnan, batch)):
        sentences = [f"The call has {counted(blocks, 'block')} of unknown size."]
    else:
        largest = tuple(map(max, chunks))
        sentences = [
            f"The call has {counted(math.prod(batch), 'item')} in {counted(blocks, 'block')}"
            + f" of up to {_shape(largest)}" * (blocks > 1)
            + "."
        ]
    if in_place and local_scheduler(None, results):
        sentences.append(
            f"Its own compute() runs {counted(blocks, 'task')} in place, straight into the result."
        )
    else:
        tasks = _task_count(results, operands)
        sentences.append(f"It adds {counted(tasks, 'task')} to the graph.")
    changes = [_change(x, operand_chunks(x, batch, chunks)) for x in operands]
    sentences += filter(None, changes) if any(changes) else ["Nothing is rechunked."]
    return Plan(chunks, " ".join(sentences))


def _weightless(operand: Operand) -> Operand:
    """A lazy call copies an array in memory, but not what a broadcast repeats."""
    array = operand.array
    if not (is_in_memory(array) and array.ndim) or windows_of(array):
        return operand
    xp = array_module(array)
    return operand._replace(array=xp.broadcast_to(xp.zeros((), array.dtype), array.shape))


def _task_count(results: Sequence[da.Array], operands: Sequence[Operand]) -> int:
    """Without those of the operands, and without the data that a graph holds under keys."""
    if plans_queries():
        return results[0].npartitions * (1 + len(results) * (len(results) > 1))
    layers = {name: x for result in results for name, x in result.dask.layers.items()}
    given = {
        name for x in operands if isinstance(x.array, da.Array) for name in x.array.dask.layers
    }
    needs = {name: x for result in results for name, x in result.dask.dependencies.items()}
    is_read = any(not (isinstance(x.array, da.Array) or is_in_memory(x.array)) for x in operands)
    return sum(
        len(x) for name, x in layers.items() if name not in given and (needs[name] or is_read)
    )


def _change(operand: Operand, chunks: Chunks) -> str:
    array, name = (
        operand.array,
        operand.field.name.capitalize()
        if " " in operand.field.name
        else f"The operand {operand.field.name}",
    )
    if not isinstance(array, da.Array) or str(array.chunks) == str(chunks):
        return ""
    if windows_of(array):
        return f"{name} is cut anew from the image behind its windows."
    is_split = any(len(lengths) > 1 for lengths in array.chunks[operand.batch_ndim :])
    return (
        f"{name} is rechunked from {_shape(array.chunksize)} to {_shape(map(max, chunks))}"
        + ", since each item must lie in one block" * is_split
        + "."
    )


def _shape(lengths: Iterable[Any]) -> str:
    return " x ".join("?" if math.isnan(length) else f"{length:,}" for length in lengths)
