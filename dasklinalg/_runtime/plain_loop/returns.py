"""What a function returns in the plain loop, matrix by matrix, gathered into arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dasklinalg._common.devices import to_host
from dasklinalg._common.digits import holds_digits
from dasklinalg._common.dtypes import is_supported
from dasklinalg._frontend.tracers.failure import fill_value
from dasklinalg._inputs.forms import nan_filled
from dasklinalg._runtime.names import (
    FieldName,
    GivenName,
    KeyName,
    check_count,
    measured,
    named_outputs,
)
from dasklinalg._runtime.task import OutputLayout

#: As in NumPy's arithmetic, these have a kind but no precision.
_WEAK = (bool, int, float, complex)


class _Column:
    """The values of one output, in a dtype that holds them all."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.values = np.zeros(shape, bool)
        #: Dtypes, and a zero for each of Python's types, which is how `np.result_type` takes them.
        self._kinds: dict[Any, Any] = {}
        self._is_weak = np.zeros(shape, bool)

    def put(self, index: tuple[int, ...], returned: Any, array: np.ndarray) -> None:
        is_weak = type(returned) in _WEAK
        if (kind := (is_weak, array.dtype)) not in self._kinds:
            self._kinds[kind] = type(returned)() if is_weak else array.dtype
            self.values = self.values.astype(np.result_type(self.values, array), copy=False)
        self.values[index] = array
        if is_weak:
            self._is_weak[index] = True

    @property
    def dtype(self) -> np.dtype[Any]:
        narrow = np.result_type(*self._kinds.values())
        return self.values.dtype if self.misfits(narrow).size else narrow

    def cast(self, dtype: np.dtype[Any]) -> np.ndarray:
        with np.errstate(all="ignore"):
            return (self.values if dtype.kind == "c" else self.values.real).astype(dtype)

    def misfits(self, dtype: np.dtype[Any]) -> np.ndarray:
        """The values that this dtype would change by more than NumPy's arithmetic rounds them."""
        values, cast = self.values, self.cast(dtype)
        fits = (cast == values) | (np.isnan(cast) & np.isnan(values))
        if dtype.kind in "fc" and np.result_type(dtype, *self._kinds.values()) == dtype:
            is_rounded = ~fits & np.isfinite(cast)
            fits = np.asarray(fits | is_rounded)
            # Floats alone may be those of a library, for which a kernel has the shorter dtype.
            if list(self._kinds.values()) != [0.0] or values.dtype.kind != "f":
                is_in_doubt = is_rounded & self._is_weak
                fits[is_in_doubt] = [holds_digits(dtype, x) for x in values[is_in_doubt].tolist()]
        return values[~fits]


class Returns:
    """``axes`` are those of each output by the signature, and ``sizes`` the lengths known."""

    def __init__(
        self,
        function: str,
        axes: Sequence[tuple[str, ...]],
        sizes: Mapping[str, int],
        batch: tuple[int, ...],
        names: Sequence[str] = (),
    ) -> None:
        self._function, self._axes, self._sizes, self._names = function, axes, sizes, names
        self._columns: list[_Column] = []
        self._is_given = np.zeros(batch, bool)

    def add(self, index: tuple[int, ...], returned: Any) -> None:
        """Raises, and keeps nothing of it, if it does not fit the signature or the others."""
        if returned is None:
            raise TypeError(f"{self._function} returned None, and not its outputs")
        names, values = named_outputs(returned)
        check_count(self._function, values, self._axes)
        values = self._in_order(names, values) if self._names else values
        arrays = [self._numbers(number, value) for number, value in enumerate(values, 1)]
        self._sizes = measured(self._function, arrays, self._axes, self._sizes)
        self._names = self._names or names
        if not self._columns:
            self._columns = [_Column(self._is_given.shape + array.shape) for array in arrays]
        for column, value, array in zip(self._columns, values, arrays, strict=True):
            column.put(index, value, array)
        self._is_given[index] = True

    def layouts(self) -> tuple[OutputLayout, ...]:
        """Those that hold all that was returned. There are none if nothing was."""
        return tuple(
            OutputLayout(name, column.values.shape[self._is_given.ndim :], column.dtype)
            for name, column in zip(self._names, self._columns, strict=False)
        )

    def arrays(self, layouts: Sequence[OutputLayout]) -> list[np.ndarray]:
        """The outputs, filled where nothing was returned."""
        arrays = []
        for number, (_, core, dtype) in enumerate(layouts):
            column = (
                self._columns[number] if self._columns else _Column(self._is_given.shape + core)
            )
            if (misfits := column.misfits(dtype)).size:
                raise ValueError(
                    f"{self._function}: output {number + 1} was found at the call to be {dtype}, "
                    f"which cannot hold the {misfits[0]} of one matrix. Return it as "
                    f"{column.values.dtype} on every path, as by "
                    f"np.asarray(value, '{column.values.dtype}')."
                )
            arrays.append(column.cast(dtype))
            arrays[-1][~self._is_given] = fill_value(dtype)
        return arrays

    def _in_order(self, names: Sequence[str], values: list[Any]) -> list[Any]:
        known, given = (
            [name.given for name in own if isinstance(name, GivenName)]
            for own in (self._names, names)
        )
        if known and set(known) == set(given):
            return [values[given.index(key)] for key in known]
        kinds = {type(self._names[0]), type(names[0])}
        # A plain tuple can stand for a named one, as NumPy's lstsq does for ours.
        if KeyName in kinds or kinds == {FieldName}:
            raise ValueError(
                f"{self._function} must name its outputs alike for every matrix, but the names "
                f"were first found to be {known}, and are then {given}"
            )
        return values

    def _numbers(self, number: int, value: Any) -> np.ndarray:
        array = nan_filled(value) if np.ma.is_masked(value) else np.asarray(to_host(value))
        if not is_supported(array.dtype):
            raise TypeError(
                f"{self._function}: output {number} must be numbers, but is a "
                f"{type(value).__name__} of dtype {array.dtype}"
            )
        return array
