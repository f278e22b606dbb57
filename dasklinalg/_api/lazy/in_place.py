"""Running a call whose blocks are already in this process's memory, without its dask layers.

Dask would optimize the graph and concatenate the blocks at the end, which for small matrices takes
longer than factorizing them. Tasks that share memory can each fill a part of the results instead.
"""

from __future__ import annotations

import functools
import itertools
import operator
import sys
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import dask.array as da
import dask.local
import dask.threaded
import numpy as np
from dask.array.core import slices_from_chunks
from dask.base import get_scheduler

from dasklinalg._api.lazy.at_hand import blocks_at_hand
from dasklinalg._inputs.dask_arrays import Chunks, plans_queries
from dasklinalg._inputs.patches import opened
from dasklinalg._runtime import BlockTask

#: ``work(place, *blocks)``, as a `BlockTask` takes them.
_Work = Callable[..., Any]


@dataclass(frozen=True, eq=False)
class InPlacePlan:
    task: BlockTask
    #: The operands' blocks by their keys.
    blocks: Mapping[Any, Any]
    #: For each operand the name and count of axes of its dask array, or a plain number.
    operands: Sequence[tuple[str, int] | complex]
    chunks: Chunks
    #: The names of the dask arrays that this stands for. Assigning to one changes its name.
    names: Sequence[str]

    @classmethod
    def of(
        cls,
        task: BlockTask,
        operands: Sequence[da.Array | complex],
        chunks: Chunks,
        results: Sequence[da.Array],
    ) -> InPlacePlan | None:
        """None unless the operands, which line up with the batch chunks, are blocks in memory."""
        blocks = blocks_at_hand(operands) if task.sizes_known and not plans_queries() else None
        if blocks is None:
            return None
        named = [(x.name, x.ndim) if isinstance(x, da.Array) else x for x in operands]
        return cls(task, blocks, named, chunks, [result.name for result in results])

    def compute(self, arrays: Sequence[da.Array], keywords: Mapping[str, Any]) -> list[Any] | None:
        """The values of the arrays, or None if dask has to compute them its own way."""
        if not (run := self._runner(arrays, keywords)):
            return None
        batch = tuple(map(sum, self.chunks))
        results = [np.empty(batch + result.core, result.dtype) for result in self.task.results]

        def fill(place: tuple[Any, ...], *blocks: Any) -> None:
            self.task(place, *blocks, into=[result[(*place, ...)] for result in results])

        run(fill)
        return [result[()] for result in results]

    def persist(self, arrays: Sequence[da.Array], keywords: Mapping[str, Any]) -> list[Any] | None:
        """Likewise the arrays with their blocks computed."""
        if not (run := self._runner(arrays, keywords)):
            return None
        blocks, persisted = run(self.task), []
        for number, array in enumerate(arrays):
            keys = itertools.product([array.name], *map(range, array.numblocks))
            own = (block[number] for block in blocks) if len(arrays) > 1 else blocks
            graph = dict(zip(keys, own, strict=True))
            persisted.append(da.Array(graph, array.name, array.chunks, meta=array._meta))
        return persisted

    def _runner(
        self, arrays: Sequence[da.Array], keywords: Mapping[str, Any]
    ) -> Callable[[_Work], Sequence[Any]] | None:
        if [a.name for a in arrays] != self.names or keywords.keys() - {"scheduler", "num_workers"}:
            return None
        if not (get := local_scheduler(keywords.get("scheduler"), arrays)):
            return None
        name = f"{self.task.function}-{uuid.uuid4().hex}"

        def run(work: _Work) -> Sequence[Any]:
            indices = itertools.product(*(range(len(lengths)) for lengths in self.chunks))
            graph: dict[Any, Any] = {
                (name, *index): (functools.partial(work, place, *self._blocks_at(index)),)
                for index, place in zip(indices, slices_from_chunks(self.chunks), strict=True)
            }
            # A lone task would only wait for a thread to wake.
            chosen = get if len(graph) > 1 else dask.local.get_sync
            return chosen(graph, list(graph), num_workers=keywords.get("num_workers"))

        return run

    def _blocks_at(self, index: tuple[int, ...]) -> Iterator[Any]:
        for operand, layout in zip(self.operands, self.task.operands, strict=True):
            if isinstance(operand, tuple):
                name, ndim = operand
                own = [*map(operator.mul, index, layout.spans), *[0] * len(layout.core)]
                yield opened(self.blocks[(name, *own[len(own) - ndim :])])
            else:
                yield operand


class Array(da.Array):
    """The one output of a call that has a plan. Whatever is made from it is a plain dask array."""

    __slots__ = ()
    _plan: InPlacePlan

    @classmethod
    def with_plan(cls, array: da.Array, plan: InPlacePlan) -> Array:
        planned = cls(array.dask, array.name, array.chunks, meta=array._meta)
        planned._plan = plan
        return planned

    def compute(self, **kwargs: Any) -> Any:
        values = self._plan.compute([self], kwargs)
        return values[0] if values else super().compute(**kwargs)

    def persist(self, **kwargs: Any) -> Any:
        arrays = self._plan.persist([self], kwargs)
        return arrays[0] if arrays else super().persist(**kwargs)


def local_scheduler(given: Any, arrays: Sequence[da.Array]) -> Any:
    """The scheduler that would compute the arrays, or None if its tasks share no memory."""
    # Dask would spend half a second on importing distributed, to look for a client that cannot be.
    if not (given or dask.config.get("scheduler", None) or "distributed" in sys.modules):
        return dask.threaded.get
    get = get_scheduler(scheduler=given, collections=arrays)
    return get if get in (dask.threaded.get, dask.local.get_sync) else None
