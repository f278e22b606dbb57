"""What the record of an operation holds. The records themselves are in `dasklinalg._ops`.

Core shapes are written as strings with one letter per axis. Equal letters have equal lengths,
and ``k`` is ``min(m, n)``. Records never see batch axes, and no value decides a shape or a dtype.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Literal, TypedDict, TypeVar

from numpy.linalg import LinAlgError

if TYPE_CHECKING:
    from dasklinalg._language.problem import Problem

#: How a dtype follows from the working dtype of the call. ``index`` is int32, ``count`` int64.
#: ``weight`` is real, but stays float64 beside single precision, whose range it may exceed.
Kind = Literal["working", "real", "complex", "index", "count", "weight"]
Options = Mapping[str, Any]

_Options = TypeVar("_Options", bound=Options)


class NoOptions(TypedDict):
    pass


@dataclass(frozen=True)
class Field:
    """An operand or an output. Only ``working`` operands decide the working dtype."""

    name: str
    axes: str
    kind: Kind = "working"
    #: What the axes mean, where `dasklinalg.xarray` cannot tell from their letters: m is the rows
    #: and n the columns, p and q count the vectors of a factor that may be full, k those of a thin
    #: one, and s is the rows once they are swapped.
    roles: str | None = None
    #: For a matrix without rows or columns, whether this output is the identity or 1, and not 0.
    is_unit_if_empty: bool = False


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
