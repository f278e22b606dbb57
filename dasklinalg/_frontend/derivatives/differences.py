"""The derivative of a callback, by central differences. It is another callback."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dasklinalg._frontend.derivatives.rules import total
from dasklinalg._frontend.tracers.callbacks import emit_callback, numbered
from dasklinalg._frontend.tracers.trace import the_trace
from dasklinalg._frontend.tracers.values import Value
from dasklinalg._ir.callbacks import Callback, Function, keeping_errors

#: A function's values are taken to be right within so many units of their precision.
_ULPS = 64
#: Of two steps that differ by no more than this factor, only the shorter is tried.
_ALIKE = 16


def tangents_of_callback(
    callback: Callback, is_active: Value, values: Sequence[Value], tangents: Sequence[Sequence[Any]]
) -> list[list[Any]]:
    """For each direction, the tangents of the outputs, from those of the inputs."""
    function = the_trace().callbacks[callback.number]

    def along(direction: Sequence[Any]) -> list[Any]:
        moving = tuple(i for i, d in enumerate(direction) if d is not None)
        number = numbered(Slopes(function, callback, moving, _precision(function, values)))
        own = callback._replace(name=f"derivative of {callback.name}", number=number)
        return emit_callback(own, is_active, [*values, *(direction[i] for i in moving)])

    partials: dict[int, list[Any]] = {}

    def by_partials(direction: Sequence[Any]) -> list[Any]:
        """One for each input serves any number of directions."""
        moving = [i for i, d in enumerate(direction) if d is not None]
        for i in set(moving) - partials.keys():
            partials[i] = along([np.ones_like(x) if j == i else None for j, x in enumerate(values)])
        return [
            total(*(_times(partials[i][place], direction[i]) for i in moving))
            if dtype.kind in "fc"
            else None
            for place, (_, dtype) in enumerate(callback.outputs)
        ]

    has_partials = callback.is_entrywise and all(x.dtype.kind != "c" for x in values)
    return [
        (by_partials if has_partials else along)(direction)
        if any(d is not None for d in direction)
        else [None] * len(callback.outputs)
        for direction in tangents
    ]


def _times(partial: Any, tangent: Any) -> Any:
    """An entry that does not move adds nothing, even where the slope is not finite."""
    return np.where(tangent == 0, 0, partial * tangent)


def _precision(function: Function, values: Sequence[Value]) -> float:
    """Each order of differences leaves two thirds of the digits."""
    if isinstance(function, Slopes):
        return float(function.precision ** (2 / 3))
    return max(float(np.finfo(x.dtype).eps) for x in values if x.dtype.kind in "fc")


@dataclass(frozen=True)
class Slopes:
    """Takes the function's inputs, and then the direction in which each of some moves.

    No one step suits all. It should go with the size of the point for a logarithm, but not for a
    cosine. So both are tried, and the longer counts unless the shorter shows it to be wrong.
    """

    function: Function
    callback: Callback
    moving: tuple[int, ...]
    #: The relative error of the function's values.
    precision: float

    def __call__(self, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]) -> None:
        count, split = len(outputs[0]), len(inputs) - len(self.moving)
        point, direction = inputs[:split], inputs[split:]
        relative, absolute = self._steps([point[i] for i in self.moving], direction)
        short = _power_of_two(np.maximum(np.minimum(relative, absolute), relative * self._share))
        long = _power_of_two(np.maximum(relative, absolute))
        long = np.where(long <= _ALIKE * short, short, long)
        centres = functools.cache(lambda: self._values(point, count))
        slopes = self._slopes(point, direction, short, count, centres)
        if (long != short).any():
            others = self._slopes(point, direction, long, count, centres)
            for slope, other, centre in zip(slopes, others, centres(), strict=True):
                # The function rounds its value, and the step rounds the point.
                sizes = abs(centre) + abs(slope) * _beside(relative, slope) / self._share
                rounding = _ULPS * self.precision * sizes / _beside(short, slope)
                np.copyto(slope, other, where=abs(other - slope) <= rounding)
        for output in outputs:
            output.fill(0)
        for output, slope in zip(_floats(outputs), slopes, strict=True):
            output[...] = slope

    @property
    def _share(self) -> float:
        """Of a scale, the step at which the errors of rounding and of truncation balance."""
        return float(self.precision ** (1 / 3))

    def _steps(self, point: Sequence[Any], direction: Sequence[Any]) -> tuple[Any, Any]:
        """Those by which no entry moves more than that share of itself, and that share of 1."""

        def largest(arrays: Sequence[Any]) -> Any:
            if not self.callback.is_entrywise:
                arrays = [x.reshape(len(x), -1).max(axis=1, initial=0) for x in arrays]
            found = functools.reduce(np.maximum, arrays).astype(float)
            return np.where(found == 0, 1, found)

        sizes = (np.where(x == 0, self._share, abs(x)) for x in point)
        shares = [abs(d) / size for d, size in zip(direction, sizes, strict=True)]
        return self._share / largest(shares), self._share / largest(list(map(abs, direction)))

    def _slopes(
        self,
        point: Sequence[Any],
        direction: Sequence[Any],
        step: Any,
        count: int,
        centres: Callable[[], Sequence[Any]],
    ) -> list[Any]:
        def moved_by(h: Any) -> list[Any]:
            moved = list(point)
            for i, d in zip(self.moving, direction, strict=True):
                moved[i] = (point[i] + _beside(h, d) * d).astype(point[i].dtype, copy=False)
            return self._values(moved, count)

        slopes = []
        for place, (ahead, behind) in enumerate(zip(moved_by(step), moved_by(-step), strict=True)):
            rise = (ahead - behind) / 2
            # At an edge of the function's domain, one side has to do.
            if not (is_inside := np.isfinite(rise)).all():
                centre = centres()[place]
                one_sided = np.where(np.isfinite(ahead), ahead - centre, centre - behind)
                rise = np.where(is_inside, rise, one_sided)
            slopes.append(rise / _beside(step, rise))
        return slopes

    def _values(self, point: Sequence[Any], count: int) -> list[Any]:
        """NaN where the function raises. No item fails for that, so the error is not kept."""
        values = [np.empty((count, *shape), dtype) for shape, dtype in self.callback.outputs]
        with keeping_errors():
            self.function(point, values)
        return _floats(values)


def _floats(arrays: Sequence[Any]) -> list[Any]:
    return [x for x in arrays if x.dtype.kind in "fc"]


def _beside(step: Any, x: Any) -> Any:
    """With the axes that it lacks for broadcasting."""
    return step.reshape(step.shape + (1,) * (x.ndim - step.ndim))


def _power_of_two(step: Any) -> Any:
    """Such a step mostly adds to the point without rounding."""
    return np.exp2(np.floor(np.log2(step)))
