"""What the results of a call are held against."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._frontend.tracers.refusals import quoted
from dasklinalg._ir.sites import raised_at
from dasklinalg._runtime.names import named_outputs
from dasklinalg._runtime.plain_loop.iterations import IterationEnded

#: The operands of one item, by name.
Operands = Mapping[str, Any]
Outputs = Sequence[Any]


@dataclass(frozen=True)
class Reference:
    """The body of a plain loop, and how its outputs compare with ours."""

    #: For the report, as in "a loop over numpy.linalg.svd".
    name: str
    #: Returns the outputs of one item. Only this is timed.
    function: Callable[[Operands], Any]
    #: Gives arrays that are the same for every right answer.
    comparable: Callable[[Outputs, Operands], Outputs] = lambda outputs, operands: outputs
    #: Returns other outputs that are right, given ours where they differ from the function's.
    second_opinion: Callable[[Outputs, Operands], Any] | None = None
    #: For the report, on the items for which only the second opinion agrees.
    why_second: str = ""
    #: The relative difference that a stopping rule leaves.
    tolerance: float = 0.0
    #: Whether we have our own rules for which items fail, so that only answers compare.
    fails_differently: bool = False
    #: Whether the function is the user's own, which must fail wherever it raises.
    is_users: bool = False


class Answer(NamedTuple):
    """For one item."""

    #: None if it has failed.
    outputs: Outputs | None
    #: Why it has failed.
    cause: str = ""


def answer_of(function: Callable[[], Any]) -> Answer:
    try:
        return Answer(list(map(_as_output, named_outputs(function())[1])))
    except (Exception, IterationEnded) as error:
        own = error.args[0] if isinstance(error, IterationEnded) else error
        text = f"{type(own).__name__}: {own}".removesuffix(": ")
        return Answer(None, text + quoted(site.line if (site := raised_at(own)) else None))


def _as_output(returned: Any) -> Any:
    """A copy, with NaN in place of a mask."""
    if np.ma.is_masked(returned):
        return np.where(returned.mask, np.nan, returned.data)
    return np.array(returned, float if type(returned) is int and abs(returned) >= 2**63 else None)


def own_copies(operands: Operands) -> Operands:
    """The function may write to its operands."""
    return {name: x.copy() for name, x in operands.items()}
