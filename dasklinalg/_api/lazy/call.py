"""The lazy arrays of a call."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import dask.array as da
import numpy as np

from dasklinalg._api.lazy.chunks import operand_chunks, plan_batch_chunks
from dasklinalg._api.lazy.in_place import Array, InPlacePlan
from dasklinalg._api.lazy.layers import build_layers
from dasklinalg._api.lazy.windows import Windows, windows_of
from dasklinalg._inputs.dask_arrays import Chunks, as_dask
from dasklinalg._ir.shapes import Operand, batch_shape
from dasklinalg._runtime import BlockTask


def lazy_results(
    task: BlockTask, operands: Sequence[Operand]
) -> tuple[dict[str, da.Array], InPlacePlan | None]:
    """The results by name and, if the operands are in memory, a faster way to compute them."""
    batch = batch_shape(task.function, operands)
    # Blocks of unknown length are paired as they are, so windows could not be cut anew.
    windows = [windows_of(operand.array) if task.sizes_known else None for operand in operands]
    chunks = plan_batch_chunks(task.function, task.program, operands, windows, batch)
    lined_up = _lined_up(operands, windows, batch, chunks)
    arrays = build_layers(task, lined_up, chunks)
    plan = InPlacePlan.of(task, lined_up, chunks, arrays)
    if plan and len(arrays) == 1:
        arrays = [Array.with_plan(arrays[0], plan)]
    return {result.name: array for result, array in zip(task.results, arrays, strict=True)}, plan


def _lined_up(
    operands: Sequence[Operand],
    windows: Sequence[Windows | None],
    batch: tuple[Any, ...],
    chunks: Chunks,
) -> list[da.Array | complex]:
    # An array that is given twice, as in matmul(a, a), enters the graph once.
    made: dict[tuple[Hashable, Chunks], da.Array] = {}
    lined_up: list[da.Array | complex] = []
    for operand, view in zip(operands, windows, strict=True):
        array = operand.array
        if type(array) is np.ndarray and not array.ndim:
            # A plain number travels inside the tasks.
            lined_up.append(array.item())
            continue
        own = operand_chunks(operand, batch, chunks)
        key = _identity(array), own
        if key not in made:
            made[key] = view.patches(own) if view else as_dask(array, own)
        lined_up.append(made[key])
    return lined_up


def _identity(array: Any) -> Hashable:
    if type(array) is not np.ndarray:
        return id(array)
    # A memory map or a DataArray gives a new view of the same memory each time it is asked.
    return array.__array_interface__["data"], array.shape, array.strides, array.dtype
