"""Computing a call on NumPy arrays straight into its whole results.

Dask would concatenate the blocks at the end, which for small matrices takes as long as factorizing
them. Tasks that share this process's memory can each fill a part of the results instead.
"""

from __future__ import annotations

import functools
import sys
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import dask.array as da
import dask.local
import dask.threaded
import numpy as np
from dask.array.core import slices_from_chunks
from dask.base import get_scheduler

from dasklinalg._devices import Array
from dasklinalg._inputs.dask_arrays import Chunks
from dasklinalg._run import BlockTask


@dataclass(frozen=True, eq=False)
class InPlacePlan:
    task: BlockTask
    operands: Sequence[Array]
    #: Split along leading axes first, so that every block is a contiguous part of a result.
    chunks: Chunks
    #: The names of the dask arrays that this stands for. Assigning to one changes its name.
    names: Sequence[str]

    def compute(
        self, arrays: Sequence[da.Array], keywords: Mapping[str, Any]
    ) -> dict[str, Any] | None:
        """The values of the arrays by name, or None if dask has to compute them its own way."""
        if [a.name for a in arrays] != self.names or keywords.keys() - {"scheduler", "num_workers"}:
            return None
        get = _scheduler(keywords.get("scheduler"), arrays)
        if get not in (dask.threaded.get, dask.local.get_sync):
            return None

        batch = tuple(map(sum, self.chunks))
        results = {r.name: np.empty(batch + r.core, r.dtype) for r in self.task.results}
        name = f"{self.task.function}-{uuid.uuid4().hex}"
        graph = {
            (name, number): (functools.partial(self._fill, place, list(results.values())),)
            for number, place in enumerate(slices_from_chunks(self.chunks))
        }
        get(graph, list(graph), num_workers=keywords.get("num_workers"))
        return {field: array[()] for field, array in results.items()}

    def _fill(self, place: tuple[slice, ...], results: Sequence[Array]) -> None:
        blocks = []
        for array, layout in zip(self.operands, self.task.operands, strict=True):
            box = [
                s if spans else slice(None) for s, spans in zip(place, layout.spans, strict=True)
            ]
            missing = len(box) + len(layout.core) - array.ndim
            blocks.append(array[(*box[missing:], ...)])
        parts = [result[(*place, ...)] for result in results]
        assert all(part.flags.c_contiguous for part in parts)
        self.task(place, *blocks, into=parts)


def _scheduler(given: Any, arrays: Sequence[da.Array]) -> Any:
    # Dask would spend half a second on importing distributed, to look for a client that cannot be.
    if not (given or dask.config.get("scheduler", None) or "distributed" in sys.modules):
        return dask.threaded.get
    return get_scheduler(scheduler=given, collections=arrays)
