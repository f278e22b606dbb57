"""A callback is a step that other code works out, for the items that are active.

The graph holds a `Callback`, and the program holds its function, as it does a constant. So another
function of the same shapes needs no other kernel.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, Literal, NamedTuple

import numpy as np

from dasklinalg._common.contexts import setting

#: ``python`` is a user's function, which may give something else each time. The others give the
#: same for the same inputs: a ``ufunc`` that we do not know, and a step of ours that a ``library``
#: does better than a kernel.
Role = Literal["ufunc", "python", "library"]

#: The shape and the dtype of an array for one item.
ArrayType = tuple[tuple[int, ...], np.dtype[Any]]

#: ``function(inputs, outputs)`` fills the outputs, which have a row for each active item. An input
#: has as many rows, or else one that all share. It is only read, and only during the call.
Function = Callable[[Sequence[np.ndarray], Sequence[np.ndarray]], None]

#: A task keeps fewer than this many of the errors that its callbacks raise.
MOST_TICKETS = 1 << 12


class Callback(NamedTuple):
    name: str
    role: Role
    #: Of its function, among the program's callbacks.
    number: int
    outputs: tuple[ArrayType, ...]
    #: Whether each entry of a floating output depends on the inputs' at its own place alone.
    is_entrywise: bool = False

    @property
    def is_pure(self) -> bool:
        return self.role != "python"


class Routine:
    """A `Function` that is also written in the language, so that each back end takes the better.

    Array code calls it. A kernel has its steps instead, since it cannot pause on a GPU, and is
    faster on a CPU unless the items are long. Subclasses are frozen dataclasses.
    """

    @property
    def suits_lanes(self) -> bool:
        """Whether the steps are faster than the call, in a kernel on the CPU."""
        return True

    def __call__(self, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]) -> None:
        raise NotImplementedError

    def written(self, *inputs: Any) -> Sequence[Any]:
        """The outputs, for tracers. It can fail no item, and must end for those that have."""
        raise NotImplementedError


class Outcome(NamedTuple):
    """What became of an item, if it is not simply fine."""

    #: An info code. With an error, -1 stands for missing data, and 0 for the code of that error.
    code: int = 0
    error: Exception | None = None
    #: False for a limit of our own, which no handler of the user's may see.
    is_catchable: bool = True


#: A `Function` that gives the outcomes by row. It need not fill a row that has an error.
Fallible = Callable[[Sequence[np.ndarray], Sequence[np.ndarray]], Mapping[int, Outcome]]

_kept: ContextVar[list[Exception] | None] = ContextVar("kept_errors", default=None)


def keeping_errors() -> setting[list[Exception]]:
    """A kernel carries only integers, so an item's error travels as its place in this list."""
    return setting(_kept, list[Exception]())


def ticket_for(error: Exception, is_caught: bool) -> int:
    """Its place among the errors that are kept, from 1. It is 0 if it is not kept."""
    # One that is caught is seldom raised again, and must leave room for those that are not.
    if (errors := _kept.get()) is None or len(errors) + 1 >= MOST_TICKETS >> is_caught:
        return 0
    errors.append(error)
    return len(errors)
