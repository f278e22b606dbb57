"""Finding the image behind dask's `sliding_window_view`, from the graph of the view.

Dask keeps no record of how an array was made. So a layer is read for a guess at the call that made
it, and the guess stands only if that call gives the same name again. Slices are read from their
tasks, every one of which must agree.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any

import dask.array as da
import numpy as np
from dask.array.chunk import getitem
from dask.array.utils import meta_from_array

from dasklinalg._inputs.layouts import Axis, Layout

_Found = tuple[da.Array, Layout]


def dask_image_behind(view: da.Array) -> _Found | None:
    """The image, and how the view lies in it. It may be sliced, transposed and converted."""
    if not view.size > 0 or not any(
        _kind(name) == "sliding_window_view" for name in view.dask.layers
    ):
        return None
    found = _behind(view)
    return found if found and found[1].shape == view.shape else None


def _behind(view: da.Array) -> _Found | None:
    kind = _kind(view.name)
    if kind == "sliding_window_view":
        return _behind_windows(view)
    change = _CHANGES.get(kind)
    if change is None or (source := _source(view)) is None:
        return None
    found = _behind(source)
    return found and change(view, source, *found)


def _kind(name: object) -> str:
    return str(name).rpartition("-")[0]


def _source(array: da.Array) -> da.Array | None:
    """The one array that this was made from."""
    graph = array.dask
    if len(names := graph.dependencies.get(array.name, ())) != 1:
        return None
    (name,) = names
    notes = graph.layers[name].collection_annotations or {}
    if not {"chunks", "dtype"} <= notes.keys():
        return None
    meta = meta_from_array(array._meta, len(notes["chunks"]), notes["dtype"])
    return da.Array(graph.cull_layers([name]), name, notes["chunks"], meta=meta)


def _keywords(array: da.Array) -> dict[str, Any]:
    """Those of the function that made the array's blocks."""
    return getattr(getattr(array.dask.layers[array.name], "task", None), "kwargs", {})


def _behind_windows(view: da.Array) -> _Found | None:
    lengths, alongs = map(_keywords(view).get, ("window_shape", "axis"))
    overlapped = _source(view)
    if not (isinstance(lengths, tuple) and isinstance(alongs, tuple)) or overlapped is None:
        return None
    if _kind(overlapped.name) != "overlap":
        # With windows of length 1 there is nothing to overlap.
        return None
    # The earliest is the user's own, before dask cut it into blocks that its windows would fill.
    for image in reversed(list(_before_rechunks(overlapped))):
        if any(
            _windows(image, lengths, alongs, rechunks).name == view.name
            for rechunks in (True, False)
        ):
            positions = [Axis(n, 1, along) for along, n in enumerate(view.shape[: image.ndim])]
            within = [Axis(n, 1, along) for n, along in zip(lengths, alongs, strict=True)]
            layout = Layout((*positions, *within), (0,) * image.ndim)
            return (image, layout) if layout.extents == image.shape else None
    return None


def _windows(image: da.Array, lengths: Any, alongs: Any, rechunks: bool) -> da.Array:
    return da.lib.stride_tricks.sliding_window_view(image, lengths, alongs, rechunks)


def _before_rechunks(overlapped: da.Array) -> Iterator[da.Array]:
    image = _source(overlapped)
    while image is not None:
        yield image
        image = _source(image) if _kind(image.name).startswith("rechunk") else None


def _transposed(view: da.Array, source: da.Array, image: da.Array, layout: Layout) -> _Found | None:
    order = _keywords(view).get("axes", ())
    if sorted(order) != list(range(source.ndim)) or da.transpose(source, order).name != view.name:
        return None
    return image, layout._replace(axes=tuple(layout.axes[number] for number in order))


def _swapped(view: da.Array, source: da.Array, image: da.Array, layout: Layout) -> _Found | None:
    one, other = (_keywords(view).get(key, 0) for key in ("axis1", "axis2"))
    if da.swapaxes(source, one, other).name != view.name:
        return None
    axes = list(layout.axes)
    axes[one], axes[other] = axes[other], axes[one]
    return image, layout._replace(axes=tuple(axes))


def _converted(view: da.Array, source: da.Array, image: da.Array, layout: Layout) -> _Found | None:
    if source.astype(view.dtype).name != view.name:
        return None
    return image.astype(view.dtype), layout


def _sliced(view: da.Array, source: da.Array, image: da.Array, layout: Layout) -> _Found | None:
    starts = [[0, *itertools.accumulate(lengths)] for lengths in source.chunks]
    tasks = view.dask.layers[view.name]
    blocks = list(np.ndindex(view.numblocks))
    picks = [_picked(tasks.get((view.name, *block)), source.name, starts) for block in blocks]
    if not all(pick and list(map(type, pick)) == list(map(type, picks[0])) for pick in picks):
        return None
    kept = [place for place, one in enumerate(picks[0]) if not isinstance(one, int)]
    if len(kept) != view.ndim:
        return None

    whole = list(picks[0])
    for place, length in zip(kept, view.shape, strict=True):
        if (first := whole[place]) is not None:
            whole[place] = range(first.start, first.start + length * first.step, first.step)
    ends = [[0, *itertools.accumulate(lengths)] for lengths in view.chunks]
    for block, pick in zip(blocks, picks, strict=True):
        expected = list(whole)
        for place, number, own in zip(kept, block, ends, strict=True):
            if whole[place] is not None:
                expected[place] = whole[place][own[number] : own[number + 1]]
        if pick != expected:
            return None

    indexed = [one for one in whole if one is not None]
    part = layout.part([range(one, one + 1) if isinstance(one, int) else one for one in indexed])
    old_axes = iter(part.axes)
    axes = [Axis(1) if one is None else next(old_axes) for one in whole]
    return image, part._replace(axes=tuple(axes[place] for place in kept))


def _picked(task: Any, source: str, starts: list[list[int]]) -> list[Any]:
    """The index of a slicing task, as ranges, integers and None for the whole source array.

    It is empty for any other task.
    """
    if hasattr(task, "target"):
        key, index = task.target, (slice(None),) * len(starts)
    elif getattr(task, "func", None) is getitem and len(task.args) == 2:
        key, index = getattr(task.args[0], "key", None), task.args[1]
    else:
        return []
    if not (isinstance(key, tuple) and key[0] == source and isinstance(index, tuple)):
        return []
    taken = [one for one in index if one is not None]
    if len(taken) != len(starts) or not all(type(one) in (slice, int) for one in taken):
        return []
    spans = (
        range(own[number], own[number + 1]) for own, number in zip(starts, key[1:], strict=True)
    )
    return [None if one is None else next(spans)[one] for one in index]


#: By the kind of layer, what follows a change of the view back to the image.
_CHANGES = {
    "getitem": _sliced,
    "transpose": _transposed,
    "swapaxes": _swapped,
    "astype": _converted,
}
