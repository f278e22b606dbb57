"""Some entries of an array, as a key selects them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._frontend.tracers.values import Value, emit
from dasklinalg._ir.graph import Reach, Shape


class Part(NamedTuple):
    shape: Shape
    #: For each axis of the array, and what the data add to it: None, or int64 that broadcasts.
    reaches: tuple[Reach, ...]
    indices: tuple[Any, ...]

    @classmethod
    def of(cls, shape: Sequence[int], reaches: Iterable[Reach]) -> Part:
        reaches = tuple(reaches)
        return cls(tuple(shape), reaches, (None,) * len(reaches))

    @classmethod
    def whole(cls, shape: Shape) -> Part:
        return cls.of(shape, (Reach(0, 1, axis) for axis in range(len(shape))))

    def is_all_of(self, shape: Shape) -> bool:
        return all(x is None for x in self.indices) and self[:2] == Part.whole(shape)[:2]

    def inside(self, outer: Part) -> Part:
        """The same entries, in the array that the outer part is of."""
        reaches, indices = [], []
        for (start, step, axis, _), index in zip(outer.reaches, outer.indices, strict=True):
            own, own_index = Reach(0), None
            if axis is not None:
                own, own_index = self.reaches[axis], self.indices[axis]
            if own_index is not None:
                scaled = own_index if step == 1 else own_index * step
                index = scaled if index is None else index + scaled
            reaches.append(Reach(start + step * own.start, step * own.step, own.axis))
            indices.append(index)
        return Part(self.shape, tuple(reaches), tuple(indices))

    def step(self, kind: str, shape: Shape, *inputs: Value) -> Any:
        pairs = zip(self.reaches, self.indices, strict=True)
        detail = tuple(reach._replace(is_indexed=x is not None) for reach, x in pairs)
        indices = [x for x in self.indices if x is not None]
        return emit(kind, [*inputs, *indices], shape, inputs[0].dtype, detail)

    def taken_from(self, x: Any) -> Any:
        return self.step("take", self.shape, x)

    def put_into(self, x: Value, values: Value, mask: Any) -> Any:
        if mask is None:
            mask = emit("literal", (), (), bool, np.True_.tobytes())
        return self.step("put", x.shape, x, values, mask)
