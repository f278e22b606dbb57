"""What a function returns in the plain loop, item by item, gathered into arrays.

The checks of one return take longer than many a function. So a return that is like an earlier one
only joins a list, and the lists become arrays in one go.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from dasklinalg._common.devices import to_host
from dasklinalg._common.digits import holds_digits
from dasklinalg._common.dtypes import is_supported
from dasklinalg._inputs.forms import nan_filled
from dasklinalg._runtime.names import (
    FieldName,
    GivenName,
    KeyName,
    check_count,
    measured,
    named_outputs,
)
from dasklinalg._runtime.plain_loop.integers import SCALAR_TYPES
from dasklinalg._runtime.task import OutputLayout

#: As in NumPy's arithmetic, these have a kind but no precision.
_WEAK = (bool, int, float, complex)
_NUMBERS = frozenset({*_WEAK, *SCALAR_TYPES}) | {np.dtype(x).type for x in "?efdFD"}
#: Keeps a value for the next row if it needs no checks, and tells whether it has.
Taker = Callable[[Any], bool]


class _Column:
    """The values of one output, in a dtype that holds them all. Other rows hold zeros."""

    def __init__(self, label: str, count: int, first: np.ndarray) -> None:
        self.label, self.values = label, np.zeros((count, *first.shape), first.dtype)
        #: Dtypes, and a zero for each of Python's types, which is how `np.result_type` takes them.
        self._kinds: dict[Any, Any] = {}
        #: Numbers, or the bytes of arrays of the latest dtype, since an array may be used again.
        self.waiting: list[Any] = []
        self._latest = first.dtype

    def put(self, row: int, value: Any, array: np.ndarray) -> Taker:
        self._latest = array.dtype
        self._note_kind(value, array.dtype)
        self._store(row, array[None])
        is_array = isinstance(value, np.ndarray | list) and not np.ma.isMaskedArray(value)
        numbers, keep = () if array.ndim else _NUMBERS, self.waiting.append
        kind, dtype, core = type(value) if is_array else None, array.dtype, array.shape

        def takes(value: Any) -> bool:
            if type(value) in numbers:
                keep(value)
                return True
            if type(value) is not kind:
                return False
            if kind is not np.ndarray:
                value = np.asarray(value)
            if value.dtype is not dtype or value.shape != core:
                return False
            keep(value.tobytes() if core else value[()])
            return True

        return takes

    def store_waiting(self, row: int, count: int) -> None:
        """Any beyond the count is of a return whose other outputs were not taken."""
        waiting, core = self.waiting[:count], self.values.shape[1:]
        self.waiting.clear()
        if waiting and core:
            self._store(row, np.frombuffer(b"".join(waiting), self._latest).reshape(count, *core))
        elif waiting:
            self._store(row, _numbers(self.label, waiting))
            for kind in set(map(type, waiting)):
                self._note_kind(kind(), np.dtype(kind))

    def _note_kind(self, value: Any, dtype: np.dtype[Any]) -> None:
        is_weak = type(value) in _WEAK
        self._kinds[is_weak, dtype] = type(value)() if is_weak else dtype

    def _store(self, row: int, rows: np.ndarray) -> None:
        self.values = self.values.astype(np.result_type(self.values, rows), copy=False)
        self.values[row : row + len(rows)] = rows

    @property
    def dtype(self) -> np.dtype[Any]:
        narrow = np.result_type(*self._kinds.values())
        return self.values.dtype if self.misfits(narrow) else narrow

    def cast(self, dtype: np.dtype[Any]) -> np.ndarray:
        if dtype == self.values.dtype:
            return self.values
        with np.errstate(all="ignore"):
            return (self.values if dtype.kind == "c" else self.values.real).astype(dtype)

    def misfits(self, dtype: np.dtype[Any]) -> list[Any]:
        """The values that this dtype would change by more than NumPy's arithmetic rounds them."""
        values, cast = self.values, self.cast(dtype)
        if cast is values:
            return []
        fits = (cast == values) | (np.isnan(cast) & np.isnan(values))
        if dtype.kind in "fc" and np.result_type(dtype, *self._kinds.values()) == dtype:
            is_rounded = ~fits & np.isfinite(cast)
            # Floats alone may be those of a library, for which a kernel has the shorter dtype.
            is_all_floats = list(self._kinds.values()) == [0.0] and values.dtype.kind == "f"
            rounded = values[is_rounded].tolist()
            fits[is_rounded] = is_all_floats or [holds_digits(dtype, x) for x in rounded]
        return list(values[~fits])


class Returns:
    """``axes`` are those of each output by the signature, and ``sizes`` the lengths known."""

    def __init__(
        self,
        function: str,
        axes: Sequence[tuple[str, ...]],
        sizes: Mapping[str, int],
        count: int,
        names: Sequence[str] = (),
    ) -> None:
        self._function, self._axes, self._sizes, self._names = function, axes, sizes, names
        self._count, self._columns = count, list[_Column]()
        #: The entries of plain tuples of numbers, one after the other.
        self._entries: list[Any] = []

    def add(self, row: int, returned: Any) -> Taker:
        """Raises if it does not fit the signature or the others.

        The taker is for the rows that follow.
        """
        if returned is None:
            raise TypeError(f"{self._function} returned None, and not its outputs")
        names, given = named_outputs(returned, len(self._axes))
        check_count(self._function, given, self._axes)
        order = self._order(names)
        labels = [f"{self._function}: output {number + 1}" for number in range(len(order))]
        arrays = [_numbers(label, given[place]) for label, place in zip(labels, order, strict=True)]
        self._sizes = measured(self._function, arrays, self._axes, self._sizes)
        # A path that returns a plain tuple, as for a gap, must not cost the others their names.
        if not (self._names and isinstance(self._names[0], GivenName)):
            self._names = names
        if not self._columns:
            self._columns = list(map(_Column, labels, [self._count] * len(arrays), arrays))
        takers = list[Any](given)
        for column, place, array in zip(self._columns, order, arrays, strict=True):
            takers[place] = column.put(row, given[place], array)
        if type(returned) is tuple and _NUMBERS.issuperset(map(type, given)):
            return self._takes_numbers
        return takers[0] if given[0] is returned else _taking_all(returned, names, takers)

    def _takes_numbers(self, returned: Any) -> bool:
        if type(returned) is not tuple or len(returned) != len(self._columns):
            return False
        for x in returned:
            if type(x) not in _NUMBERS:
                return False
        self._entries += returned
        return True

    def store_waiting(self, start: int, stop: int) -> None:
        """The rows that a taker has taken."""
        for place, column in enumerate(self._columns):
            column.waiting += self._entries[place :: len(self._columns)]
            column.store_waiting(start, stop - start)
        self._entries.clear()

    def layouts(self) -> tuple[OutputLayout, ...]:
        """Those that hold all that was returned. There are none if nothing was."""
        pairs = zip(self._names, self._columns, strict=False)
        return tuple(OutputLayout(name, x.values.shape[1:], x.dtype) for name, x in pairs)

    def arrays(self, layouts: Sequence[OutputLayout]) -> list[np.ndarray]:
        if not self._columns:
            return [np.zeros((self._count, *x.core), x.dtype) for x in layouts]
        pairs = list(zip(self._columns, (x.dtype for x in layouts), strict=True))
        for column, dtype in pairs:
            if misfits := column.misfits(dtype):
                raise ValueError(
                    f"{column.label} was found at the call to be {dtype}, "
                    f"which cannot hold the {misfits[0]} of one item. Return it as "
                    f"{column.values.dtype} on every path, as by "
                    f"np.asarray(value, '{column.values.dtype}')."
                )
        return [column.cast(dtype) for column, dtype in pairs]

    def check_are_floats(self) -> None:
        """Or that floats are exact for them."""
        for column in self._columns:
            values = column.values
            is_long = values.dtype.kind in "iu" and (abs(values.astype(float)) >= 2**53).any()
            if is_long or column.misfits(np.dtype(float)):
                raise ValueError(
                    f"{column.label} was taken to be float64, which cannot hold its "
                    f"{values.dtype}. No item of a sample had reached this call. Make it for every "
                    "item, outside the branch, or return the value as several floats."
                )

    def _order(self, names: Sequence[str]) -> list[int]:
        """For each output, its place among those that have these names."""
        known, given = (
            [name.given for name in own if isinstance(name, GivenName)]
            for own in (self._names, names)
        )
        if known and set(known) == set(given):
            return [given.index(key) for key in known]
        kinds = {type(self._names[0]), type(names[0])} if self._names else set()
        # A plain tuple can stand for a named one, as NumPy's lstsq does for ours.
        if KeyName in kinds or kinds == {FieldName}:
            raise ValueError(
                f"{self._function} must name its outputs alike for every item, but the names "
                f"were first found to be {known}, and are then {given}"
            )
        return list(range(len(names)))


def _numbers(label: str, value: Any) -> np.ndarray:
    array = nan_filled(value) if np.ma.is_masked(value) else np.asarray(to_host(value))
    if not is_supported(array.dtype):
        raise TypeError(
            f"{label} must be numbers, but is a {type(value).__name__} of dtype {array.dtype}"
        )
    return array


def _taking_all(earlier: Any, names: Sequence[Any], takers: Sequence[Taker]) -> Taker:
    """For outputs that come in a tuple, a dictionary or a dataclass like this one."""
    kind, count = type(earlier), len(takers)
    keys = list(earlier) if isinstance(earlier, Mapping) else None
    unpacks = isinstance(earlier, tuple | Mapping) and len(earlier) == count
    attributes = [] if unpacks else [name.given for name in names]

    def takes(returned: Any) -> bool:
        if type(returned) is not kind:
            return False
        if attributes:
            returned = [getattr(returned, name) for name in attributes]
        if len(returned) != count or (keys and list(returned) != keys):
            return False
        place = 0
        for value in returned.values() if keys else returned:
            if not takers[place](value):
                return False
            place += 1  # noqa: SIM113 (zip and enumerate take longer than all the rest)
        return True

    return takes
