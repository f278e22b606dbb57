"""An operation with its sizes, dtype and options."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from dasklinalg._language.operations import OPERATIONS, Field, Operation, Options

#: Which pass a call belongs to. One that is the only pass answers as well as it can. So does
#: a settled one, which stands among a user's calls, but is never divided into passes as those are.
Pass = Literal["only", "settled", "first", "second"]

#: A vector's sign is that of its first entry which reaches this share of the largest magnitude.
#: So rounding cannot decide between entries that are equal in theory.
NEARLY_LARGEST = 0.99


@dataclass(frozen=True)
class Problem:
    name: str
    #: The names of the operands that this call gives.
    given: tuple[str, ...]
    #: The length of every core axis, by its letter.
    sizes: Mapping[str, int]
    #: The working dtype: float32, float64, complex64 or complex128, in native byte order.
    dtype: np.dtype[Any]
    options: Options
    stage: Pass = "only"

    def __hash__(self) -> int:
        return hash((self.name, self.dtype, *self.sizes.values(), *self.options.values()))

    @property
    def operation(self) -> Operation[Any]:
        return OPERATIONS[self.name]

    @cached_property
    def operands(self) -> tuple[Field, ...]:
        return tuple(field for field in self.operation.operands if field.name in self.given)

    @cached_property
    def outputs(self) -> tuple[Field, ...]:
        return self.operation.outputs_for(self.options)

    @property
    def allows_singular(self) -> bool:
        return self.operation.allows_singular(self.options)

    @property
    def definition(self) -> Callable[..., Sequence[Any]] | None:
        """None if the lowerings serve this call themselves."""
        if self.is_empty:
            return None
        own = self.operation.second_pass if self.stage == "second" else None
        return own or self.operation.definition

    @property
    def is_first_pass(self) -> bool:
        return self.stage == "first"

    @property
    def is_single(self) -> bool:
        return self.dtype.char in "fF"

    @property
    def is_empty(self) -> bool:
        return any(self.sizes.get(axis) == 0 for axis in self.operation.trivial_if_empty)

    @property
    def is_wide(self) -> bool:
        return "m" in self.sizes and self.sizes["m"] < self.sizes.get("n", 0)

    @property
    def order(self) -> int:
        """The shorter side of the first operand, on which the work per entry depends."""
        return min(self.shape_of(self.operands[0]))

    def shape_of(self, field: Field) -> tuple[int, ...]:
        return tuple(self.sizes[axis] for axis in field.axes)

    def dtype_of(self, field: Field) -> np.dtype[Any]:
        match field.kind:
            case "working":
                return self.dtype
            case "weight" if self.options["has_double_weights"]:
                return np.dtype(np.float64)
            case "real" | "weight":
                return np.finfo(self.dtype).dtype
            case "complex":
                return np.result_type(self.dtype, np.complex64)
            case "index":
                return np.dtype(np.int32)
            case "count":
                return np.dtype(np.int64)
