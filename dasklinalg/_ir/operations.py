"""The record of an operation, and a call of one. The records themselves are in `_linalg`.

Core shapes are written as strings with one letter per axis. Equal letters have equal lengths,
and ``k`` is ``min(m, n)``. Records never see batch axes, and no value decides a shape or a dtype.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, Literal, TypedDict, TypeVar

import numpy as np
from numpy.linalg import LinAlgError

#: How a dtype follows from the working dtype of the call. ``index`` is int32, ``count`` int64.
#: ``weight`` is real, but stays float64 beside single precision, whose range it may exceed.
DtypeRule = Literal["working", "real", "complex", "index", "count", "weight"]
Options = Mapping[str, Any]

_Options = TypeVar("_Options", bound=Options)


class NoOptions(TypedDict):
    pass


@dataclass(frozen=True)
class Field:
    """An operand or an output. Only ``working`` operands decide the working dtype."""

    name: str
    axes: str
    kind: DtypeRule = "working"
    #: What the axes mean, where `dasklinalg.xarray` cannot tell from their letters: m is the rows
    #: and n the columns, p and q count the vectors of a factor that may be full, k those of a thin
    #: one, s is the rows once they are swapped, and t the columns. A matrix that is square over
    #: the columns r of a right side has the roles r and u, and one that is square over k has
    #: k and l.
    roles: str | None = None
    #: For a matrix without rows or columns, whether this output is the identity or 1, and not 0.
    is_unit_if_empty: bool = False
    #: Whether it numbers the rows of the first operand. A back end would follow a wrong number out
    #: of the matrix's memory, so such an operand is checked first.
    holds_pivots: bool = False


@dataclass(frozen=True, eq=False)
class Operation(Generic[_Options]):
    """With a ``definition`` it is derived. Without, it is a primitive, which each lowering has."""

    name: str
    #: Every operand that a call may give; some are optional.
    operands: tuple[Field, ...]
    outputs: tuple[Field, ...] | Callable[[_Options], tuple[Field, ...]]
    #: Why a matrix with a positive info code failed. ``{info}`` stands for the code.
    cause: str = ""
    #: ``definition(verdict, options, **operands)`` returns the outputs for one matrix.
    definition: Callable[..., Sequence[Any]] | None = None
    #: Whether the outputs are valid despite a positive code, which then names a zero pivot.
    allows_singular: Callable[[_Options], bool] = lambda options: False
    #: Whether non-finite input raises, because no output can hold the NaN that would show it.
    raises_on_non_finite: bool = False
    #: Whether a first pass may answer `IN_DOUBT`. A second one then redoes that matrix, in double
    #: precision. So the care that few matrices need costs the others neither time nor code.
    has_two_passes: Callable[[Problem], bool] = lambda problem: False
    #: The definition of the second pass, if it differs from the first in more than precision.
    second_pass: Callable[..., Sequence[Any]] | None = None
    #: What a first operand of the wrong shape raises, and what the others do. These are NumPy's.
    shape_errors: tuple[type[ValueError], type[ValueError]] = (LinAlgError, ValueError)
    #: If one of these axes has length zero, the outputs need no arithmetic.
    trivial_if_empty: str = "mn"
    #: The lengths of the axes that no operand has.
    further_sizes: Callable[[_Options], Mapping[str, int]] = lambda options: {}

    #: Why a matrix with the code ``n + 1`` failed, if not for the usual cause.
    cause_beyond_pivots: str = ""
    #: How many pivots, columns or other places a code may name.
    places: Callable[[Problem], int] = lambda problem: problem.order

    def __post_init__(self) -> None:
        OPERATIONS[self.name] = self

    def outputs_for(self, options: Any) -> tuple[Field, ...]:
        return self.outputs(options) if callable(self.outputs) else self.outputs


def always(problem: Problem) -> bool:
    return True


def in_single(problem: Problem) -> bool:
    return problem.is_single


#: Workers find an operation by its name.
OPERATIONS: dict[str, Operation[Any]] = {}

#: For the functions that NumPy lacks, or in which it raises no LinAlgError over a shape.
VALUE_ERRORS = (ValueError, ValueError)


#: Which pass a call belongs to. One that is the only pass answers as well as it can. So does
#: a settled one, which stands among a user's calls, but is never divided into passes as those are.
Pass = Literal["only", "settled", "first", "second"]

#: A vector's sign is that of its first entry which reaches this share of the largest magnitude.
#: So rounding cannot decide between entries that are equal in theory.
NEARLY_LARGEST = 0.99


@dataclass(frozen=True)
class Problem:
    """An operation with its sizes, dtype and options."""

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
    def has_vectors(self) -> bool:
        return any(len(field.axes) == 2 for field in self.outputs)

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
