"""Tracing a user's function, as often as it takes."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import TypeVar

from dasklinalg._frontend.python import hooks
from dasklinalg._frontend.python.calls import routing
from dasklinalg._frontend.python.loops import looping
from dasklinalg._frontend.python.merging.places import ListItems, Place
from dasklinalg._frontend.python.state.function_trace import FunctionTrace, Interpreter
from dasklinalg._frontend.python.state.paths import Ended
from dasklinalg._frontend.tracers.constants import holds_tracer
from dasklinalg._frontend.tracers.refusals import Aliased, Refusal, TooLong, line_of

T = TypeVar("T")

_INTERPRETER = Interpreter(routing.call, looping.for_, hooks)


def trace_function(name: str, run_function: Callable[[], T]) -> tuple[T, bool]:
    """The result of ``run_function``, which runs it on new tracers, and whether that had no
    effect but its result. Results compare equal by their text."""
    avoids_copies, may_roll, first = False, True, None
    while True:
        trace = FunctionTrace(name, _INTERPRETER, avoids_copies, may_roll)
        try:
            result = _attempt(trace, run_function)
            break
        except Refusal as refusal:
            _take_back(trace)
            first = first if first and isinstance(refusal, TooLong) else refusal
            if isinstance(refusal, Aliased) and not avoids_copies:
                avoids_copies, may_roll = True, True
            elif trace.paths.has_rolled and may_roll and not isinstance(refusal, TooLong):
                # What is plain Python in each iteration is data in a loop, and may be needed plain.
                may_roll = False
            else:
                first.line = first.line or trace.paths.last_return
                raise first.error(name) from None
    try:
        if is_suspect := trace.effects.is_suspect or bool(_changed_outside(trace)):
            again = FunctionTrace(name, _INTERPRETER, avoids_copies, may_roll)
            _check_repeats(again, run_function, result)
    finally:
        # Tracers would be of no use in the user's objects.
        for place in _changed_outside(trace):
            held = list(x.values()) if isinstance(x := place.get(), dict) else x
            if not isinstance(place, ListItems) and holds_tracer(held):
                place.set(place.original)
    return result, not is_suspect


def _attempt(trace: FunctionTrace, run_function: Callable[[], T]) -> T:
    with trace.activated():
        trace.paths.outermost = sys._getframe()
        try:
            result = run_function()
        except RecursionError as error:
            what = "Calls or branches that are nested as deeply as these"
            raise Refusal(what, "Write a loop.", line_of(error)) from None
        except Ended:
            raise trace.paths.error_for_all() or AssertionError from None
        except Exception:
            # NumPy wraps a refusal, and a bare except hides it.
            if trace.refusal is None:
                raise
        finally:
            trace.paths.outermost = None
        if trace.refusal is not None:
            raise trace.refusal
        return result


def _changed_outside(trace: FunctionTrace) -> list[Place]:
    places = (x for x in trace.paths.places.values() if x.is_outer)
    return [x for x in places if not x.holds_the_same(x.get(), x.original)]


def _take_back(trace: FunctionTrace) -> None:
    for place in _changed_outside(trace):
        place.set(place.original)
    trace.take_back(0)


def _check_repeats(trace: FunctionTrace, run_function: Callable[[], T], result: T) -> None:
    try:
        is_same = repr(_attempt(trace, run_function)) == repr(result)
    except (Refusal, Exception):
        is_same = False
    finally:
        _take_back(trace)
    if not is_same:
        raise Refusal(
            "What changes from one call to the next, such as a counter or a random number,",
            "It would be the same for all items. Pass it as an operand.",
            trace.paths.last_outer_change,
        ).error(trace.function)
