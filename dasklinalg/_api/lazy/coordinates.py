"""Giving a `BatchError` the coordinates of its items, for a call on labelled arrays.

A task carries the labels of its own block alone, and unpacks them only if an item fails.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np
from dask.layers import ArrayValuesDep

from dasklinalg._common.contexts import setting
from dasklinalg._common.errors import BatchError
from dasklinalg._common.parcels import Parcel
from dasklinalg._inputs.dask_arrays import Chunks

#: The labels along one batch axis, by the name of their coordinate.
AxisLabels = Mapping[Hashable, Any]

_SHOWN_ITEMS = 5

_batch_labels: ContextVar[Sequence[AxisLabels]] = ContextVar("batch_labels", default=())


def labelling(labels: Sequence[AxisLabels]) -> setting[Any]:
    """For the lazy call in this block."""
    return setting(_batch_labels, labels)


def batch_labels(chunks: Chunks) -> Sequence[AxisLabels]:
    """Those of the call that is being made. A call that its operands' code makes has none."""
    labels = _batch_labels.get()
    lengths = [len(next(iter(axis.values()))) for axis in labels]
    return labels if lengths == list(map(sum, chunks)) else ()


def labels_by_block(labels: AxisLabels, lengths: tuple[int, ...]) -> ArrayValuesDep:
    """An argument of ``blockwise`` for one axis, which gives a function of a batch index."""
    ends = itertools.pairwise(itertools.accumulate(lengths, initial=0))
    lookups = {
        (block,): Parcel(
            functools.partial(_at, {name: x[start:stop] for name, x in labels.items()}, start)
        )
        for block, (start, stop) in enumerate(ends)
    }
    return ArrayValuesDep((lengths,), lookups)


def _at(labels: AxisLabels, start: int, index: int) -> dict[Hashable, Any]:
    return {name: _plain(x[index - start]) for name, x in labels.items()}


def _plain(label: Any) -> Any:
    if isinstance(label, tuple):
        return tuple(map(_plain, label))
    # A time in nanoseconds would become an integer.
    return label.item() if isinstance(label, np.generic) and label.dtype.kind not in "mM" else label


def with_coordinates(work: Callable[..., Any], axes: int, *arguments: Any) -> Any:
    """Run a block. The first arguments are those of `labels_by_block`, one for each axis."""
    try:
        return work(*arguments[axes:])
    except BatchError as error:
        error.coords = [
            {
                name: label
                for lookup, i in zip(arguments[:axes], index, strict=True)
                for name, label in lookup(i).items()
            }
            for index in error.indices
        ]
        shown = "; ".join(map(_written, error.coords[:_SHOWN_ITEMS]))
        rest = "; and more in the error's coords" * (len(error.coords) > _SHOWN_ITEMS)
        error.args = (f"{error}\n  Failed at {shown}{rest}",)
        raise


def _written(coords: Mapping[Hashable, Any]) -> str:
    return ", ".join(
        f"{name}={x!r}" if isinstance(x, str) else f"{name}={x}" for name, x in coords.items()
    )
