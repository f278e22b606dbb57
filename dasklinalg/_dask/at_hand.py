"""The graph of a call whose operands are blocks in memory.

Their graphs list every block already, so ours may too. That is quicker to build than blockwise
layers, and dask need not expand it.
"""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import dask.array as da
import numpy as np
from dask.array.core import slices_from_chunks
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer

from dasklinalg._dask.layers import call_token
from dasklinalg._inputs.dask_arrays import Chunks
from dasklinalg._run import BlockTask


class Inputs(NamedTuple):
    """Of one task."""

    index: tuple[int, ...]  # type: ignore[assignment]
    place: tuple[slice, ...]
    #: For each operand the key of a block, or a plain number.
    keys: list[Any]


def blocks_at_hand(operands: Sequence[da.Array | complex]) -> dict[Any, Any] | None:
    """The blocks by their keys, if the operands' graphs hold nothing but NumPy arrays."""
    blocks: dict[Any, Any] = {}
    for operand in (x for x in operands if isinstance(x, da.Array)):
        if len(operand.dask.layers) != 1:
            return None
        (layer,) = operand.dask.layers.values()
        if not isinstance(layer, MaterializedLayer) or len(layer) != operand.npartitions:
            return None
        if not all(isinstance(block, np.ndarray) for block in layer.mapping.values()):
            return None
        blocks.update(layer.mapping)
    return blocks


def task_inputs(
    task: BlockTask, operands: Sequence[da.Array | complex], chunks: Chunks
) -> list[Inputs]:
    inputs = []
    indices = itertools.product(*(range(len(lengths)) for lengths in chunks))
    for index, place in zip(indices, slices_from_chunks(chunks), strict=True):
        keys: list[Any] = list(operands)
        for number, (operand, layout) in enumerate(zip(operands, task.operands, strict=True)):
            if isinstance(operand, da.Array):
                own = [*map(operator.mul, index, layout.spans), *[0] * len(layout.core)]
                keys[number] = (operand.name, *own[len(own) - operand.ndim :])
        inputs.append(Inputs(index, place, keys))
    return inputs


def list_tasks(
    task: BlockTask, operands: Sequence[Any], chunks: Chunks, inputs: Sequence[Inputs]
) -> list[da.Array]:
    """The task's results as lazy arrays, with the names that `build_layers` would give."""
    token, is_lone = call_token(task, operands), len(task.results) == 1
    name, padding = f"{task.function}-{token}", (0,) * len(task.results[0].core) * is_lone
    tasks: Any = {
        (name, *x.index, *padding): (functools.partial(task, x.place), *x.keys) for x in inputs
    }
    arrays: Any = [operand for operand in operands if isinstance(operand, da.Array)]
    shared, results = HighLevelGraph.from_collections(name, tasks, arrays), []
    for number, result in enumerate(task.results):
        graph, own, padding = shared, name, (0,) * len(result.core)
        if not is_lone:
            own = f"{task.function}-{result.name}-{token}"
            picks: Any = {
                (own, *key[1:], *padding): (operator.getitem, key, number) for key in tasks
            }
            graph = HighLevelGraph(
                {**graph.layers, own: picks}, {**graph.dependencies, own: {name}}
            )
        meta = np.empty((0,) * (len(chunks) + len(result.core)), result.dtype)
        results.append(da.Array(graph, own, (*chunks, *((n,) for n in result.core)), meta=meta))
    return results
