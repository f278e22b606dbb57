"""NumPy arrays that a function has made, and then writes data to.

Until then an array is plain NumPy, on which any library can work. From then on a value stands for
it, and for all its views.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from dasklinalg._common.dtypes import is_supported
from dasklinalg._frontend.tracers.parts import Part
from dasklinalg._frontend.tracers.provenance import birth_of, is_outer, memory_owner
from dasklinalg._frontend.tracers.trace import refuse, the_trace
from dasklinalg._frontend.tracers.values import Value, emit, stored_dtype
from dasklinalg._ir.graph import Reach

#: The number of a shadow whose entries are still those of its array.
_UNUSED = -2
#: Copies of a table with so many entries would outweigh the kernel's own.
_LARGE_TABLE, _ENTRIES_PER_EXCEPTION = 1 << 16, 32


class Shadow(Value):
    def __init__(self, array: np.ndarray[Any, Any]) -> None:
        trace = the_trace()
        super().__init__(trace, _UNUSED, array.shape, np.dtype(array.dtype.char))
        birth = birth_of(array)
        self.made_for, self.made_at = (birth.execution_mask, birth.clock) if birth else (None, -1)
        self.origin, self.is_scalar = array, False

    @property
    def is_in_use(self) -> bool:
        return self._number != _UNUSED

    @property
    def number(self) -> int:
        if self.is_in_use:
            return super().number
        array = self.origin
        if exceptions := _few_exceptions(array):
            usual, places = exceptions
            filled = emit("broadcast", [_constant(usual)], self.shape, self.dtype)
            part = Part(places[0].shape, (Reach(0),) * self.ndim, tuple(map(_constant, places)))
            if not places[0].size:
                return filled.number
            # As work that all items share, it would be stored once more.
            each = emit("each_item", (), (), bool)
            return part.put_into(filled, _constant(array[places]), each).number
        # Most start as zeros, which need not travel with the tasks.
        x = _constant(array if any(array.tobytes()) else np.zeros((), array.dtype))
        return (x if x.shape == self.shape else emit("broadcast", [x], self.shape, x.dtype)).number

    def offset_of(self, view: np.ndarray[Any, Any]) -> int:
        return int(view.ctypes.data - self.origin.ctypes.data) // view.itemsize

    def part_of(self, view: np.ndarray[Any, Any]) -> Part | None:
        """None if an axis of the view does not run evenly through those of the array."""
        if view.dtype != self.origin.dtype:
            refuse("A view of an array with another dtype", "Take a copy of it.")
        first = self._index_at(offset := self.offset_of(view))
        reaches = [Reach(start) for start in first]
        for axis, (length, stride) in enumerate(zip(view.shape, view.strides, strict=True)):
            second = self._index_at(offset + stride // view.itemsize) if length > 1 else first
            for own, (start, following) in enumerate(zip(first, second, strict=True)):
                if following == start:
                    continue
                reach = Reach(start, following - start, axis)
                least, greatest = reach.ends(view.shape)
                if reaches[own].axis is not None or least < 0 or greatest >= self.shape[own]:
                    return None
                reaches[own] = reach
        return Part.of(view.shape, reaches)

    def _index_at(self, offset: int) -> list[int]:
        array = self.origin
        pairs = zip(array.shape, array.strides, strict=True)
        return [offset * array.itemsize // stride % n if n > 1 else 0 for n, stride in pairs]


def _constant(entries: Any) -> Any:
    dtype = np.dtype(entries.dtype.char)
    number = the_trace().add_constant(entries, stored_dtype(dtype))
    return emit("constant", (), entries.shape, dtype, number)


def _few_exceptions(array: np.ndarray[Any, Any]) -> tuple[Any, tuple[Any, ...]] | None:
    """Of a large table that holds one number but at its edges, say: that, and the other places."""
    if array.size < _LARGE_TABLE or array.dtype.kind == "c":
        return None
    middle, bits = tuple(n // 2 for n in array.shape), array.view(f"u{array.itemsize}")
    is_other = bits != bits[middle]
    if np.count_nonzero(is_other) > array.size // _ENTRIES_PER_EXCEPTION:
        return None
    return array[middle], tuple(x.astype(np.int64) for x in is_other.nonzero())


def shadow_in_use(array: np.ndarray[Any, Any]) -> Shadow | None:
    shadows = the_trace().shadows
    shadow = shadows.get(id(memory_owner(array))) if shadows else None
    return shadow if shadow is not None and shadow.is_in_use else None


def shadow_of(array: np.ndarray[Any, Any]) -> Shadow:
    shadows, owner = the_trace().shadows, memory_owner(array)
    if id(owner) not in shadows:
        if is_outer(owner):
            refuse(
                "Writing to an array from outside the function, which all items share,",
                "Work on a copy of it, made in the function.",
            )
        if type(array) is not np.ndarray or not is_supported(array.dtype):
            refuse(f"Writing data to a {type(array).__name__} of dtype {array.dtype}")
        # What reshape has made of a flat array is what will be indexed.
        is_whole = array.nbytes == owner.nbytes and array.flags.forc
        shadows[id(owner)] = Shadow(array if is_whole else owner)
    return shadows[id(owner)]
