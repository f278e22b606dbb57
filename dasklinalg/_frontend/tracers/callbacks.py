"""Tracing a callback: which items it sees, and what becomes of those for which it raises."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from dasklinalg._common.errors import NON_FINITE
from dasklinalg._frontend.tracers.constants import literal
from dasklinalg._frontend.tracers.execution_masks import within
from dasklinalg._frontend.tracers.status import the_status
from dasklinalg._frontend.tracers.trace import Dependence, refuse, the_trace
from dasklinalg._frontend.tracers.values import Value, emit, stored_dtype
from dasklinalg._ir.callbacks import ArrayType, Callback, Fallible, Function, Role, ticket_for
from dasklinalg._ir.graph import Step
from dasklinalg._ir.sites import Site, code_of

#: For each item: its info code, the ticket of its error, and one of the verdicts below, or else the
#: place from 1 of the handled class that its error has.
_REPORT: ArrayType = (3,), np.dtype(np.int32)
_FINE, _UNCAUGHT = 0, -1


def numbered(function: Function) -> int:
    functions = the_trace().callbacks
    functions.append(function)
    return len(functions) - 1


def emit_callback(callback: Callback, is_active: Value, inputs: Sequence[Value]) -> list[Any]:
    """The outputs. They mean nothing for an item that is not active, or that is not here."""
    trace = the_trace()
    with trace.for_all_items():
        is_active = within(trace.execution_mask, is_active)
        if not callback.is_pure:
            is_active = emit("bitwise_and", [is_active, emit("each_item", (), (), bool)], (), bool)
    numbers = tuple(x.number for x in (is_active, *inputs))
    step = Step("callback", numbers, (), np.dtype(np.int32), callback)
    # Unlike other steps, it is neither moved out of its loop nor merged with one like it.
    number = trace.append(step, trace.scope, trace.execution_mask, Dependence.EACH_ITEM)
    whole = Value(trace, number, (), step.dtype)
    return [emit("pick", [whole], *output, i) for i, output in enumerate(callback.outputs)]


def has_not_failed() -> Any:
    with the_trace().for_all_items():
        return the_status().failure == literal(0, np.int32)


def call_back(
    name: str,
    role: Role,
    function: Fallible,
    inputs: Sequence[Value],
    outputs: Sequence[ArrayType],
    *,
    is_entrywise: bool = False,
    users_function: Any = None,
) -> list[Any]:
    """The outputs. An item for which the function raises goes to its handler, or else fails.

    The ``raise`` statements of a ``users_function`` are listed among the causes of failure.
    """
    trace, status = the_trace(), the_status()
    handled = tuple(dict.fromkeys(trace.handled_classes()))
    number = numbered(Reporting(function, handled, status.site()))
    types = [(tuple(shape), stored_dtype(np.dtype(dtype))) for shape, dtype in outputs]
    callback = Callback(name, role, number, (*types, _REPORT), is_entrywise)
    *results, report = emit_callback(callback, has_not_failed(), inputs)
    code, ticket, verdict = (emit("slice", [report], (), np.int32, ((i, 0),)) for i in range(3))
    fault = status.fault_in_callback(code, ticket, name, users_function)
    # The last may be taken by no handler, but a try that we cannot follow is refused for it.
    for place, kind in enumerate(dict.fromkeys([*handled, Exception]), 1):
        trace.catch(verdict == literal(place, np.int32), _unknown_error(kind, name), lambda: fault)
    has_raised = verdict != literal(_FINE, np.int32)
    if role == "python":
        status.mark_missing(has_raised & (code == literal(NON_FINITE, np.int32)))
    status.fail(has_raised, fault)
    if role == "python":
        status.note(code)
    pairs = zip(results, outputs, strict=True)
    return [Value(trace, x.number, x.shape, np.dtype(dtype)) for x, (_, dtype) in pairs]


@dataclass(frozen=True)
class Reporting:
    """Makes one more output of the outcomes, since a graph knows only arrays."""

    function: Fallible
    #: The classes that the handlers around the call name, in the order in which they are tried.
    handled: tuple[type[Exception], ...]
    site: Site

    @property
    def nbytes(self) -> int:
        return getattr(self.function, "nbytes", 0)

    def __call__(self, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]) -> None:
        results, report = outputs[:-1], outputs[-1]
        report.fill(0)
        for row, (code, error, is_catchable) in self.function(inputs, results).items():
            if error is None:
                report[row] = code, 0, _FINE
                continue
            verdict = self._verdict_on(error) if is_catchable else _UNCAUGHT
            ticket = 0 if code == NON_FINITE else ticket_for(error, verdict != _UNCAUGHT)
            report[row] = code or code_of(error, self.site), ticket, verdict
            for result in results:
                result[row] = np.nan if result.dtype.kind in "fc" else 0

    def _verdict_on(self, error: Exception) -> int:
        """The first handler takes it. Its narrowest class decides where it goes if raised again."""
        found = _UNCAUGHT
        for place, kind in enumerate(self.handled, 1):
            is_narrower = found == _UNCAUGHT or issubclass(kind, self.handled[found - 1])
            found = place if is_narrower and isinstance(error, kind) else found
        return found


class UnknownError(Exception):
    """Stands for what a callback raises. Only the run tells its class and its attributes."""

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("__"):
            raise AttributeError(name)
        refuse(f"The attribute {name} of an error from a callback", "Tell errors apart by except.")


def _unknown_error(kind: type[Exception], name: str) -> Exception:
    own: Any = UnknownError if kind is Exception else type(kind.__name__, (UnknownError, kind), {})
    error: Exception = own.__new__(own)
    error.args = (f"raised by {name}",)
    return error
