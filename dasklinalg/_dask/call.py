"""The lazy arrays of a call."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import dask.array as da
import numpy as np

from dasklinalg._dask.at_hand import blocks_at_hand, list_tasks, task_inputs
from dasklinalg._dask.chunks import operand_chunks, plan_batch_chunks
from dasklinalg._dask.in_place import InPlacePlan, with_plan
from dasklinalg._dask.layers import build_layers
from dasklinalg._inputs.dask_arrays import Chunks, as_dask, plans_queries
from dasklinalg._language.shapes import Operand, batch_shape
from dasklinalg._run import BlockTask


def lazy_results(
    task: BlockTask, operands: Sequence[Operand]
) -> tuple[dict[str, da.Array], InPlacePlan | None]:
    """The results by name and, if the operands are in memory, a faster way to compute them."""
    batch = batch_shape(task.function, operands)
    chunks = plan_batch_chunks(task.function, task.program, operands, batch)
    lined_up = _lined_up(operands, batch, chunks)
    blocks = blocks_at_hand(lined_up) if task.sizes_known and not plans_queries() else None
    plan = None
    if blocks is None:
        arrays = build_layers(task, lined_up, chunks)
    else:
        inputs = task_inputs(task, lined_up, chunks)
        arrays = list_tasks(task, lined_up, chunks, inputs)
        plan = InPlacePlan(task, blocks, inputs, batch, [array.name for array in arrays])
        arrays = [with_plan(arrays[0], plan)] if len(arrays) == 1 else arrays
    return {result.name: array for result, array in zip(task.results, arrays, strict=True)}, plan


def _lined_up(
    operands: Sequence[Operand], batch: tuple[Any, ...], chunks: Chunks
) -> list[da.Array | complex]:
    # An array that is given twice, as in matmul(a, a), enters the graph once.
    made: dict[tuple[Hashable, Chunks], da.Array] = {}
    lined_up: list[da.Array | complex] = []
    for operand in operands:
        array = operand.array
        if type(array) is np.ndarray and not array.ndim:
            # A plain number travels inside the tasks.
            lined_up.append(array.item())
            continue
        own = operand_chunks(operand, batch, chunks)
        key = _identity(array), own
        if key not in made:
            made[key] = as_dask(array, own)
        lined_up.append(made[key])
    return lined_up


def _identity(array: Any) -> Hashable:
    if type(array) is not np.ndarray:
        return id(array)
    # A memory map or a DataArray gives a new view of the same memory each time it is asked.
    return array.__array_interface__["data"], array.shape, array.strides, array.dtype
