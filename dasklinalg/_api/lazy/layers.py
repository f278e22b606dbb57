"""The dask layers of a call: one task per block and, for several results, one pick for each."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Sequence
from typing import Any

import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.layers import ArraySliceDep

from dasklinalg._api.lazy.coordinates import batch_labels, labels_by_block, with_coordinates
from dasklinalg._api.lazy.shared_blocks import in_working_form
from dasklinalg._api.lazy.worker_errors import reporting_to_a_client
from dasklinalg._common.interrupts import state_on_worker
from dasklinalg._common.parcels import Parcel
from dasklinalg._inputs.dask_arrays import Chunks, meta_module, plans_queries
from dasklinalg._inputs.patches import call_opened
from dasklinalg._runtime import BlockTask, OutputLayout

_TUPLES = OutputLayout("tuples", (), np.dtype(object))
#: A cluster sends each task by itself. What holds more than this is sent once to each worker
#: instead, under a key of its own, which keeps dask from fusing the tasks with those before them.
_MOST_BYTES_IN_EACH_TASK = 1 << 16


def build_layers(
    task: BlockTask, operands: Sequence[da.Array | complex], chunks: Chunks
) -> list[da.Array]:
    """The task's results as lazy arrays, from operands that line up with the batch chunks."""
    batch_index = tuple(f"batch{axis}" for axis in range(len(chunks)))
    place = _block_places(task, chunks)
    arguments: list[Any] = [place, None if place is None else batch_index]
    for number, (operand, layout) in enumerate(zip(operands, task.operands, strict=True)):
        if not isinstance(operand, da.Array):
            arguments += [operand, None]
            continue
        core_index = tuple(f"operand{number}-{axis}" for axis in range(len(layout.core)))
        index = batch_index + core_index
        arguments += [operand, index[len(index) - operand.ndim :]]

    run = functools.partial(_run_block, task)
    labels = batch_labels(chunks) if task.failures.raises else ()
    if labels:
        run = functools.partial(with_coordinates, run, len(labels))
        lookups = zip(map(labels_by_block, labels, chunks), zip(batch_index), strict=True)
        arguments = [*itertools.chain(*lookups), *arguments]

    token = tokenize(task, *(getattr(operand, "name", operand) for operand in operands), *labels)
    xp = meta_module(*operands)
    work: Any = Parcel(run)
    if task.nbytes > _MOST_BYTES_IN_EACH_TASK and any(len(lengths) > 1 for lengths in chunks):
        # Dask's expressions could not depend on a delayed object.
        holder = da.from_array(np.array([work]), -1, name=f"{task.function}-program-{token}")
        work, arguments = Parcel(_call_held), [holder, ("program",), *arguments]

    def layer(function: Any, label: str, result: OutputLayout, *arguments: Any) -> da.Array:
        new_axes = {f"result{axis}": length for axis, length in enumerate(result.core)}
        index = batch_index + tuple(new_axes)
        return da.blockwise(
            function,
            index,
            *arguments,
            # An expression's name must change when dask rewrites it. Elsewhere ours saves time.
            name=None if plans_queries() else f"{label}-{token}",
            token=label,
            meta=(np if result is _TUPLES else xp).empty((0,) * len(index), result.dtype),
            new_axes=new_axes,
            adjust_chunks=dict(zip(batch_index, chunks, strict=True)),
            align_arrays=False,
            # False acts as the default None does, but blockwise fusion joins only layers with
            # equal values, and would drop our name. The later fusion of task chains keeps it.
            concatenate=False,
        )

    if len(task.results) == 1:
        return [layer(work, task.function, task.results[0], *arguments)]
    tuples = layer(work, task.function, _TUPLES, *arguments)
    return [
        layer(operator.getitem, f"{task.function}-{r.name}", r, tuples, batch_index, number, None)
        for number, r in enumerate(task.results)
    ]


def _call_held(holder: Any, *arguments: Any) -> Any:
    """Blockwise wraps the block in a list."""
    return holder[0][0](*arguments)


def _run_block(task: BlockTask, place: Any, *blocks: Any) -> Any:
    if not state_on_worker():
        return call_opened(task, place, *blocks)
    pairs = zip(blocks, task.operands, strict=True)
    blocks = tuple(x if any(layout.spans) else in_working_form(x) for x, layout in pairs)
    with reporting_to_a_client(task.function):
        return call_opened(task, place, *blocks)


def _block_places(task: BlockTask, chunks: Chunks) -> ArraySliceDep | None:
    """What tells each task where its block lies, if an error or random numbers could need that."""
    is_needed = task.failures.raises or task.program.graph.calls_python
    if not is_needed or all(len(lengths) == 1 for lengths in chunks):
        return None
    # With chunks of length 1, offsets count blocks.
    return ArraySliceDep(chunks if task.sizes_known else tuple((1,) * len(c) for c in chunks))
