"""How the entries of a view lie in the memory behind it, which is called its image."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dasklinalg._common.devices import Array, array_module


class Axis(NamedTuple):
    """Of a view. A window and its position run along the same axis of the image."""

    length: int
    #: In entries of the image. With 0, the axis is broadcast and runs along none.
    step: int = 0
    along: int | None = None

    @property
    def reach(self) -> int:
        return abs(self.step) * (self.length - 1)


class Layout(NamedTuple):
    axes: tuple[Axis, ...]
    #: The lowest index that the view reaches along each axis of the image.
    origin: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.length for axis in self.axes)

    @property
    def extents(self) -> tuple[int, ...]:
        """The shape of the part of the image that lies behind the view."""
        return tuple(
            1 + sum(axis.reach for axis in self.axes if axis.along == along)
            for along in range(len(self.origin))
        )

    @property
    def repeats(self) -> float:
        """How often the view shows an entry of the image, broadcasting aside."""
        return math.prod(axis.length for axis in self.axes if axis.step) / math.prod(self.extents)

    def overlap(self, number: int) -> int:
        """How many places along this axis a cut would leave on both of its sides."""
        axis = self.axes[number]
        if axis.along is None:
            return 0
        return (self.extents[axis.along] - 1 - axis.reach) // abs(axis.step)

    def part(self, ranges: Sequence[range]) -> Layout:
        """The layout of the view's entries at these indices, of which each axis has some."""
        axes, origin = [], list(self.origin)
        for axis, chosen in zip(self.axes, ranges, strict=True):
            axes.append(Axis(len(chosen), axis.step * chosen.step, axis.along))
            if axis.along is not None:
                ends = (
                    i if axis.step > 0 else axis.length - 1 - i for i in (chosen[0], chosen[-1])
                )
                origin[axis.along] += abs(axis.step) * min(ends)
        return Layout(tuple(axes), tuple(origin))

    def view(self, image: Array) -> Array:
        """Of the part of an image that starts at the origin and has the extents."""
        if np.ma.isMaskedArray(image):
            return np.ma.array(self.view(image.data), mask=self.view(np.ma.getmaskarray(image)))
        strides = [
            0 if x.along is None else abs(x.step) * image.strides[x.along] for x in self.axes
        ]
        forward = array_module(image).lib.stride_tricks.as_strided(image, self.shape, strides)
        return forward[_flips([axis.step for axis in self.axes])]


def layout_of(view: Array) -> Layout:
    """Of an array in memory that is not empty."""
    return _layout_and_strides(view)[0]


def image_behind(view: Array) -> tuple[Array, Layout]:
    """The memory behind an array that is not empty, uncopied, and how the array lies in it."""
    layout, strides = _layout_and_strides(view)
    as_strided = array_module(view).lib.stride_tricks.as_strided
    return as_strided(view[_flips(view.strides)], layout.extents, strides), layout


def holds_windows(array: Array) -> bool:
    """Whether an array in memory shows its entries several times, other than by broadcasting."""
    return bool(array.size) and not array.flags.c_contiguous and layout_of(array).repeats > 1


def _flips(steps: Sequence[int]) -> tuple[slice, ...]:
    return tuple(slice(None, None, -1 if step < 0 else 1) for step in steps)


def _layout_and_strides(view: Array) -> tuple[Layout, list[int]]:
    """Axes run along one axis of the image where that takes less memory than one for each."""
    lengths: list[int] = []
    strides: list[int] = []
    runs = {}
    for stride, length, number in sorted(
        zip(map(abs, view.strides), view.shape, range(view.ndim), strict=True)
    ):
        if not stride or length == 1:
            continue
        if strides:
            common = math.gcd(stride, strides[-1])
            merged = (strides[-1] * (lengths[-1] - 1) + stride * (length - 1)) // common + 1
        if strides and merged < lengths[-1] * length:
            lengths[-1], strides[-1] = merged, common
        else:
            lengths.append(length)
            strides.append(stride)
        runs[number] = len(strides) - 1
    axes = (
        Axis(length, stride // strides[runs[number]], len(strides) - 1 - runs[number])
        if number in runs
        else Axis(length)
        for number, (length, stride) in enumerate(zip(view.shape, view.strides, strict=True))
    )
    return Layout(tuple(axes), (0,) * len(strides)), strides[::-1]
