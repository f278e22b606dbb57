"""Tracing a user's function, as often as it takes."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable
from typing import TypeVar

from dasklinalg._frontend.python import hooks
from dasklinalg._frontend.python.calls import routing
from dasklinalg._frontend.python.control.branches import LEAST_RECURSION
from dasklinalg._frontend.python.loops import looping
from dasklinalg._frontend.python.merging.places import ListItems, Place
from dasklinalg._frontend.python.state.function_trace import FunctionTrace, Interpreter
from dasklinalg._frontend.python.state.paths import CHANGE_OF_SOME, Ended, is_flag
from dasklinalg._frontend.tracers.constants import holds_tracer
from dasklinalg._frontend.tracers.refusals import Aliased, Refusal, TooLong, line_of

T = TypeVar("T")

_INTERPRETER = Interpreter(routing.call, looping.for_, hooks)
#: It is halved until the recursion is short enough.
_DEEPEST_RECURSION = 16
#: The function is traced again for each state of these.
_MOST_FLAGS = 3


def trace_function(name: str, run_function: Callable[[], T]) -> tuple[T, bool]:
    """The result of ``run_function``, which runs it on new tracers, and whether that had no
    effect but its result. Results compare equal by their text."""
    avoids_copies, may_roll, depth, first = False, True, _DEEPEST_RECURSION, None

    def new_trace() -> FunctionTrace:
        trace = FunctionTrace(name, _INTERPRETER, avoids_copies, may_roll)
        trace.paths.deepest_recursion = depth
        return trace

    while True:
        trace = new_trace()
        try:
            result = _attempt(trace, run_function)
            break
        except Refusal as refusal:
            _take_back(trace)
            is_too_long = isinstance(refusal, TooLong)
            if is_too_long and trace.paths.has_cut_recursion and depth > LEAST_RECURSION:
                depth //= 2
                continue
            first = first if first and is_too_long else refusal
            if isinstance(refusal, Aliased) and not avoids_copies:
                avoids_copies, may_roll = True, True
            elif trace.paths.has_rolled and may_roll and not is_too_long:
                # What is plain Python in each iteration is data in a loop, and may be needed plain.
                may_roll = False
            else:
                first.line = first.line or trace.paths.last_return
                raise first.error(name) from None
    try:
        if trace.paths.flags:
            _check_flags(trace, new_trace, run_function, result)
        if is_suspect := trace.effects.is_suspect or bool(_changed_outside(trace)):
            _check_repeats(new_trace(), run_function, result)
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
        flags = trace.paths.flags
        # A global variable is watched from the start of a function, whichever branch assigns it.
        changed = (x for x in _changed_outside(trace) if x not in flags and is_flag(x.original))
        flags += [x for x in changed if holds_tracer(x.get()) and is_flag(x.get())]
        if len(flags) > _MOST_FLAGS or not all(is_flag(place.get()) for place in flags):
            raise Refusal(*CHANGE_OF_SOME, trace.paths.last_outer_change)
        return result


def _changed_outside(trace: FunctionTrace) -> list[Place]:
    places = (x for x in trace.paths.places.values() if x.is_outer)
    return [x for x in places if not x.holds_the_same(x.get(), x.original)]


def _take_back(trace: FunctionTrace) -> None:
    for place in _changed_outside(trace):
        place.set(place.original)
    trace.take_back(0)


def _check_flags(
    trace: FunctionTrace,
    new_trace: Callable[[], FunctionTrace],
    run_function: Callable[[], T],
    result: T,
) -> None:
    """An item finds a flag as earlier items have left it, so its state must not matter.

    That holds for one which makes a warning appear once.
    """
    flags = trace.paths.flags
    known = {(id(x.holder), x.name) for x in flags}
    try:
        for states in itertools.product(*({True, False, x.original} for x in flags)):
            for place, state in zip(flags, states, strict=True):
                place.set(state)
            again = new_trace()
            is_same = _gives_the_same(again, run_function, result)
            if not (
                is_same and known.issuperset((id(x.holder), x.name) for x in again.paths.flags)
            ):
                raise Refusal(*CHANGE_OF_SOME, trace.paths.last_outer_change).error(trace.function)
    finally:
        for place in flags:
            place.set(place.original)


def _gives_the_same(trace: FunctionTrace, run_function: Callable[[], T], result: T) -> bool:
    try:
        return repr(_attempt(trace, run_function)) == repr(result)
    except (Refusal, Exception):
        return False
    finally:
        _take_back(trace)


def _check_repeats(trace: FunctionTrace, run_function: Callable[[], T], result: T) -> None:
    if not _gives_the_same(trace, run_function, result):
        raise Refusal(
            "What changes from one call to the next, such as a counter or a random number,",
            "It would be the same for all items. Pass it as an operand.",
            trace.paths.last_outer_change,
        ).error(trace.function)
