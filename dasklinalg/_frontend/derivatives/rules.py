"""The tables of rules, and what rules share.

A tangent has the shape and the dtype of its value. None stands for one that is known to be zero.
"""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from dasklinalg._frontend.tracers.calls import call
from dasklinalg._frontend.tracers.trace import the_trace
from dasklinalg._frontend.tracers.values import Value, emit
from dasklinalg._ir.operations import OPERATIONS

_Rule = TypeVar("_Rule", bound=Callable[..., Any])

#: By kind: ``rule(step, inputs, tangents, result)`` gives the tangent of the result.
STEP_RULES: dict[str, Callable[..., Any]] = {}
#: By operation: ``rule(options, outputs, *operands, *tangents)`` gives those of the outputs.
CALL_RULES: dict[str, Callable[..., Sequence[Any]]] = {}
#: By operation: ``formula(problem, outputs, **operands)`` gives the outputs by other steps, which
#: are differentiated in place of the operation.
FORMULAS: dict[str, Callable[..., Sequence[Any]]] = {}


def entered(table: dict[str, Any], *names: str) -> Callable[[_Rule], _Rule]:
    def register(rule: _Rule) -> _Rule:
        table.update(dict.fromkeys(names, rule))
        return rule

    return register


def order() -> int:
    """How many times what is being traced is going to be differentiated."""
    return the_trace().derivative_order


@contextlib.contextmanager
def to_be_differentiated() -> Iterator[None]:
    trace = the_trace()
    trace.derivative_order += 1
    try:
        yield
    finally:
        trace.derivative_order -= 1


def detached(x: Value, refused_for: str | None = None) -> Any:
    return emit("detached", [x], x.shape, x.dtype, refused_for) if order() else x


@contextlib.contextmanager
def derivatives_as_results() -> Iterator[None]:
    trace = the_trace()
    before, trace.are_derivatives_results = trace.are_derivatives_results, True
    try:
        yield
    finally:
        trace.are_derivatives_results = before


def with_tangent_error(worst: Any, error: Any, allowed: Any, floor: Any) -> Any:
    """For a method that adapts to ``worst``, so that it adapts to its derivatives' errors too.

    A fit must not get this. It needs the slopes of the very values that its trials compute.
    """
    if not (order() and the_trace().are_derivatives_results):
        return worst
    return emit("tangent_error", [worst, error, allowed, floor], worst.shape, worst.dtype)


def total(*terms: Any) -> Any:
    present = [term for term in terms if term is not None]
    return functools.reduce(operator.add, present) if present else None


def or_zero(tangent: Any, value: Any) -> Any:
    return np.zeros_like(value) if tangent is None else tangent


def outputs_of(name: str, options: dict[str, Any], **operands: Any) -> list[Any]:
    """Of an operation that fails nothing: what it cannot give is NaN."""
    return call(OPERATIONS[name], options, "settled", **operands)[:-1]
