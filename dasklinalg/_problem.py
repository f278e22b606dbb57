"""What a back end is asked to do: an operation with its sizes, dtype and options."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from dasklinalg._operations import OPERATIONS, Field, Operation, Options


@dataclass(frozen=True)
class Problem:
    """The same for every block of a call, and small enough to travel with each task."""

    name: str
    #: The names of the operands that this call gives.
    given: tuple[str, ...]
    #: The length of every core axis, by its letter.
    sizes: Mapping[str, int]
    #: The working dtype: float32, float64, complex64 or complex128, in native byte order.
    dtype: np.dtype[Any]
    options: Options

    @property
    def operation(self) -> Operation:
        return OPERATIONS[self.name]

    @property
    def operands(self) -> tuple[Field, ...]:
        return tuple(field for field in self.operation.operands if field.name in self.given)

    @property
    def outputs(self) -> tuple[Field, ...]:
        return self.operation.outputs(self.options)

    @property
    def allows_singular(self) -> bool:
        return self.operation.allows_singular(self.options)

    @property
    def is_single(self) -> bool:
        return self.dtype.char in "fF"

    def shape_of(self, field: Field) -> tuple[int, ...]:
        return tuple(self.sizes[axis] for axis in field.axes)

    def dtype_of(self, field: Field) -> np.dtype[Any]:
        match field.kind:
            case "working":
                return self.dtype
            case "real":
                return np.finfo(self.dtype).dtype
            case "complex":
                return np.result_type(self.dtype, np.complex64)
            case "index":
                return np.dtype(np.int32)
            case "count":
                return np.dtype(np.int64)

    def bytes_of(self, *fields: Field) -> int:
        """The bytes that these fields take for one matrix."""
        return sum(math.prod(self.shape_of(f)) * self.dtype_of(f).itemsize for f in fields)
