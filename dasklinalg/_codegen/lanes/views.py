"""The steps that only rearrange entries."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from dasklinalg._codegen.lanes.arrays import dense_strides, offset_of
from dasklinalg._codegen.lanes.entries import Computed, Entries, Entry, Index, Stored
from dasklinalg._codegen.lanes.numbers import lanes, using
from dasklinalg._codegen.lanes.storage import Storage
from dasklinalg._codegen.llvm.builder import Size
from dasklinalg._ir.graph import Shape, Step
from dasklinalg._ir.kinds import KINDS

#: How an input axis is reached: ``start + step * index[axis]``, or ``start`` without an axis.
_Reach = tuple[Size, int, int | None]


def is_view(step: Step, shape: Shape) -> bool:
    """Whether the step, given an input of this shape, needs no copy."""
    if step.kind == "reshape":
        return [n for n in shape if n != 1] == [n for n in step.shape if n != 1]
    return KINDS[step.kind].family == "view"


def reaches_of(storage: Storage, step: Step, shape: Shape) -> list[_Reach]:
    axes = range(len(step.shape))
    match step.kind:
        case "transpose":
            return [(0, 1, step.detail.index(axis)) for axis in axes]
        case "diagonal":
            return [(0, 1, axis) for axis in (*axes, axes[-1])]
        case "broadcast":
            pairs = zip(shape, axes[len(axes) - len(shape) :], strict=True)
            return [(0, 1, None if length == 1 else axis) for length, axis in pairs]
        case "reshape":
            long_axes = (axis for axis in axes if step.shape[axis] != 1)
            return [(0, 1, None if length == 1 else next(long_axes)) for length in shape]
    exact, kept = storage.sizes.exact, iter(axes)
    return [
        (
            exact(length) + start if start < 0 else exact(start),
            stride,
            next(kept) if stride else None,
        )
        for length, (start, stride) in zip(shape, step.detail, strict=True)
    ]


def view(storage: Storage, step: Step, x: Entries) -> Entries:
    return reached(x, step.shape, reaches_of(storage, step, x.shape))


def reached(x: Entries, shape: Shape, reaches: Sequence[_Reach]) -> Entries:
    if not isinstance(x, Stored):

        def entry(index: Index) -> Entry:
            return x.at(tuple(a if axis is None else index[axis] * b + a for a, b, axis in reaches))

        return Computed(shape, x.dtype, entry, cost=x.cost + 1, buffers=x.buffers)
    strides: list[Size] = [0] * len(shape)
    for (_, stride, axis), own in zip(reaches, x.array.strides, strict=True):
        if axis is not None:
            strides[axis] += own * stride
    return _restrided(
        x, shape, offset_of([start for start, *_ in reaches], x.array.strides), strides
    )


def _restrided(x: Stored, shape: Shape, offset: Size, strides: Sequence[Size]) -> Stored:
    with using(lanes().holding(x.dtype)):
        return replace(x, shape=shape, array=x.array.restrided(offset, shape, strides))


def spread(storage: Storage, x: Entries, shape: Shape) -> Entries:
    return x if x.shape == shape else view(storage, Step("broadcast", (), shape, x.dtype), x)


def broadcast(storage: Storage, x: Entries, shape: Shape) -> Callable[[Index], Entry]:
    """The entries of ``x`` by the indices of a shape that it broadcasts to."""
    return spread(storage, x, shape).at


def reshape(storage: Storage, step: Step, x: Entries) -> Entries:
    flat, exact = storage.empty((step.size,), x.dtype), storage.sizes.exact
    old, new = (
        _restrided(flat, shape, 0, dense_strides(list(map(exact, shape)), x.dtype.kind == "c"))
        for shape in (x.shape, step.shape)
    )
    storage.fill(old, x)
    return new


def concatenate(storage: Storage, step: Step, *parts: Entries) -> Entries:
    joined = storage.empty(step.shape, step.dtype)
    strides, start = joined.array.strides, 0
    for part in parts:
        storage.fill(_restrided(joined, part.shape, strides[step.detail] * start, strides), part)
        start += storage.sizes.exact(part.shape[step.detail])  # type: ignore[assignment]
    return joined
