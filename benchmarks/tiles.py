"""Tiles of a time-first cube, which are views with gaps, beside the same blocks in one piece."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

import dasklinalg as dl
from benchmarks.markdown import marked, table
from benchmarks.targets import TILE_OVER_WHOLE
from benchmarks.timing import best_in_turns

_CUBE_BYTES = 2**27
_COLUMNS = 1000


def _spread(series: Any) -> Any:
    return series.std()


def _anomalies(series: Any) -> Any:
    return series - series.mean()


def _covariance(first: Any, second: Any) -> Any:
    return (first * second).mean() - first.mean() * second.mean()


def _vectorized(function: Callable[..., Any], signature: str) -> Callable[[Any], Any]:
    return lambda module: module.vectorize(function, signature=signature)


class Job(NamedTuple):
    name: str
    #: Gives the function in ``dasklinalg`` or ``dasklinalg.eager``.
    function: Callable[[Any], Any]
    core: tuple[int, ...]
    dtype: str
    #: Of a tile.
    width: int
    operands: int = 1


JOBS = [
    *(Job("std", _vectorized(_spread, "(n)->()"), (40,), "f8", width) for width in (250, 50, 25)),
    *(Job("std", _vectorized(_spread, "(n)->()"), (40,), "f4", width) for width in (250, 100)),
    Job("std", _vectorized(_spread, "(n)->()"), (365,), "f4", 125),
    Job("anomalies", _vectorized(_anomalies, "(n)->(n)"), (40,), "f8", 125),
    Job("covariance", _vectorized(_covariance, "(n),(n)->()"), (24,), "f8", 250, operands=2),
    Job("inv", lambda module: module.inv, (3, 3), "f8", 250),
]


def _ratio(on_tiles: Callable[[], Any], on_wholes: Callable[[], Any], budget: float) -> str:
    tiled, whole = best_in_turns([on_tiles, on_wholes], 2 * budget)
    return marked(tiled / whole, tiled / whole > TILE_OVER_WHOLE)


def _row(job: Job, scale: float, budget: float) -> tuple[list[str], bool]:
    core, rng = range(len(job.core)), np.random.default_rng(0)
    row_bytes = _COLUMNS * np.prod(job.core) * np.dtype(job.dtype).itemsize * job.operands
    shape = *job.core, max(2, int(scale * _CUBE_BYTES / row_bytes)), _COLUMNS
    cubes = [rng.random(shape, np.dtype(job.dtype)) for _ in range(job.operands)]
    views = [da.from_array(x, (*job.core, -1, job.width), name=False).persist() for x in cubes]
    copies = [x.map_blocks(np.ascontiguousarray).persist() for x in views]
    tiled, whole = (
        [da.moveaxis(x, core, [axis - len(core) for axis in core]) for x in own]
        for own in (views, copies)
    )
    lazy, eager = job.function(dl), job.function(dl.eager)
    is_right = np.array_equal(lazy(*tiled).compute(), lazy(*whole).compute())

    def eagerly(operands: list[da.Array]) -> Callable[[], Any]:
        blocks = [x.persist().dask.values() for x in operands]
        return lambda: [eager(*own) for own in zip(*blocks, strict=True)]

    label = f"{job.name}, {' x '.join(map(str, job.core))}, {np.dtype(job.dtype)}"
    ratios = [
        _ratio(lazy(*tiled).persist, lazy(*whole).persist, budget),
        _ratio(eagerly(tiled), eagerly(whole), budget),
    ]
    return [label, str(job.width), *ratios], is_right


def tiles(scale: float, budget: float) -> tuple[str, bool]:
    """The table, and whether tiles and whole blocks gave the same bits."""
    rows, are_right = zip(*(_row(job, scale, budget) for job in JOBS), strict=True)
    header = [f"tiles over whole blocks (≤ {TILE_OVER_WHOLE})", "width", "lazy", "eager"]
    return table(header, rows), all(are_right)
