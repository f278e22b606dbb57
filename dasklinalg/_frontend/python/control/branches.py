"""Functions, branches and exceptions."""

from __future__ import annotations

import functools
import operator
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import CellType, CodeType
from typing import Any, NoReturn

import numpy as np

from dasklinalg._common.authors import Author, author_of
from dasklinalg._frontend.python.control.reach import holds_data
from dasklinalg._frontend.python.control.special import special
from dasklinalg._frontend.python.merging.boxes import ContainerProxy
from dasklinalg._frontend.python.merging.messages import OneOf, Text
from dasklinalg._frontend.python.merging.places import UNBOUND, Global, Place, Variable, declared
from dasklinalg._frontend.python.merging.uncertain import (
    Alternatives,
    ArrayOrNumber,
    Perhaps,
    may_be_missing,
    resolved,
)
from dasklinalg._frontend.python.rewriting.source import codes_in
from dasklinalg._frontend.python.state.function_trace import the_paths
from dasklinalg._frontend.python.state.paths import (
    Barrier,
    Catch,
    Ended,
    Handler,
    Jump,
    JumpTarget,
    Path,
    as_in_the_original,
)
from dasklinalg._frontend.tracers.aliasing import current, is_spoiled
from dasklinalg._frontend.tracers.constants import holds_tracer, lifted
from dasklinalg._frontend.tracers.execution_masks import halves
from dasklinalg._frontend.tracers.limits import give_up_where
from dasklinalg._frontend.tracers.non_finite import NAN_TESTS
from dasklinalg._frontend.tracers.provenance import note_outer
from dasklinalg._frontend.tracers.ragged import Ragged, data_of
from dasklinalg._frontend.tracers.refusals import Refusal, TooLong, users_line
from dasklinalg._frontend.tracers.scopes import ExecutionMask
from dasklinalg._frontend.tracers.status import fail_where, missing_where
from dasklinalg._frontend.tracers.trace import modelled, the_trace
from dasklinalg._frontend.tracers.values import Array, Value, emit

Block = Callable[[], Any]

#: A recursion that the data end is written out only as deeply as this weight of steps allows.
_WEIGHT_OF_RECURSION = 1500
#: That much is always written out, as for a function that calls itself to mend a sign or two.
LEAST_RECURSION = 2


@dataclass(eq=False)
class _Frame(JumpTarget):
    code: CodeType
    execution_mask: ExecutionMask
    result: Place
    variables: Sequence[Place]
    #: The weight of the trace at its start.
    weight: int


def truth(x: Any) -> Any:
    """A bool, or a value if the data decide."""
    if x is True or x is False:
        return x
    if isinstance(x, Perhaps) and x.absent is None:
        return in_each_case(x, truth)
    if type(x) is OneOf:
        return for_each_option(truth, x)
    x = current(resolved(x))
    if isinstance(x, ContainerProxy):
        return x.length > 0
    if isinstance(x, Ragged):
        fail_where(x.size != 1, ValueError, "the truth value of this array is ambiguous")
        return x.any()
    if not isinstance(x, Value):
        return _truth_of_object(x)
    if x.size != 1:
        raise modelled(
            ValueError("The truth value of an array with more than one element is ambiguous.")
        )
    if x.dtype.kind in "fc" and the_trace().gaps.are_followed:
        x = x != 0
    return lifted(x, bool).reshape(()).copy()


def _truth_of_object(x: Any) -> Any:
    if own := special(x, "__bool__"):
        return truth(own())
    if declared(type(x), "__bool__") is None and (length := special(x, "__len__")):
        return truth(length() != 0)
    try:
        return bool(x)
    except ValueError as error:
        raise error if holds_data(x) else modelled(error) from None


def _own_variables(cells: Sequence[CellType]) -> list[Place]:
    paths, clock = the_paths(), the_trace().clock
    places: list[Place] = [Variable(cell) for cell in cells]
    for place in places:
        place.made_at = clock
        paths.places[id(place.holder), None] = place
    return places


def _forget(places: Sequence[Place]) -> None:
    for place in places:
        the_paths().places.pop((id(place.holder), None), None)


def function(block: Any, own: Any, shared: Any, global_: Sequence[str]) -> Any:
    """``own`` and ``shared`` are closures over the variables, and over those declared nonlocal."""
    paths = the_paths()
    for cell in shared.__closure__ or ():
        if (id(cell), None) not in paths.places:
            paths.watch(Variable, cell)
    for name in global_:
        note_outer(block.__globals__)
        paths.watch(Global, block.__globals__, name)
    result, *variables = places = _own_variables([CellType(), *(own.__closure__ or ())])
    frame = _Frame(
        block.__code__, the_trace().execution_mask, result, variables, the_trace().weight
    )
    try:
        _limit_recursion(frame)
        paths.until(frame, lambda: result.set(block()))
    finally:
        _forget(places)
    return returned.thing if may_be_missing(returned := result.get()) else returned


def _limit_recursion(frame: _Frame) -> None:
    """The items that would go deeper fail, and their path ends."""
    paths, trace = the_paths(), the_trace()
    callers = [x for x in paths.targets if isinstance(x, _Frame) and x.code is frame.code]
    depth = len({x.execution_mask for x in callers})
    if depth > paths.deepest_recursion:
        paths.has_cut_recursion = True
        cause = f"a recursion goes deeper than {depth - 1} calls. Write it as a while loop"
        give_up_where(True, cause)
        trace.execution_mask.has_failed = True
    may_be_shallower = paths.has_cut_recursion and paths.deepest_recursion > LEAST_RECURSION
    if may_be_shallower and depth > 1 and trace.weight - callers[0].weight > _WEIGHT_OF_RECURSION:
        trace.stop(TooLong("has too long a recursion", "Write it as a while loop."))
    if depth > paths.deepest_recursion:
        paths.fatal = paths.fatal or (RecursionError("its recursion has no end"), users_line())
        raise Ended


def _innermost_frame() -> _Frame:
    return next(x for x in reversed(the_paths().targets) if isinstance(x, _Frame))


def return_(value: Any) -> NoReturn:
    frame = _innermost_frame()
    frame.result.set(value)
    the_paths().last_return = users_line()
    raise Jump(frame)


def if_(test: Any, then: Block | None, otherwise: Block | None) -> None:
    condition = truth(test)
    if not isinstance(condition, Value):
        if block := then if condition else otherwise:
            block()
        return
    paths, found = the_paths(), list[Path]()
    start = paths.here()
    for mask, block in zip(halves(condition), (then, otherwise), strict=True):
        if block is None:
            found.append(Path(mask, start.bindings))
        else:
            paths.resume(Path(mask, start.bindings))
            found += paths.follow(block)
    paths.join(found, start.execution_mask)


def either(test: Any, then: Block, otherwise: Block) -> Any:
    condition = truth(test)
    if not isinstance(condition, Value):
        return then() if condition else otherwise()
    (result,) = places = _own_variables([CellType()])
    try:
        if_(condition, lambda: result.set(then()), lambda: result.set(otherwise()))
    finally:
        _forget(places)
    return result.get()


def in_each_case(x: Alternatives, use: Callable[[Any], Any]) -> Any:
    """What was never assigned counts as None."""
    is_first, first, second = x.cases
    return either(is_first, lambda: use(first), lambda: use(None if second is UNBOUND else second))


def for_each_kind(function: Callable[..., Any], *arguments: Any) -> Any:
    """A call in which an `ArrayOrNumber` is an array on one path, and a number on another."""
    place, x = next(pair for pair in enumerate(arguments) if isinstance(pair[1], ArrayOrNumber))
    before, after = arguments[:place], arguments[place + 1 :]

    def with_number() -> Any:
        try:
            return function(*before, x.number, *after)
        except (TypeError, ValueError, AttributeError) as error:
            the_paths().raised.append(error)
            raise

    return either(x.is_array, lambda: function(*before, x.array, *after), with_number)


def for_each_option(function: Callable[..., Any], *arguments: Any) -> Any:
    """A call that is made on a path of its own for each option of the first `OneOf`."""
    place, x = next(pair for pair in enumerate(arguments) if type(pair[1]) is OneOf)

    def among(start: int, stop: int) -> Any:
        if (middle := (start + stop) // 2) > start:
            return either(
                x.place < middle, lambda: among(start, middle), lambda: among(middle, stop)
            )
        own = *arguments[:place], x.options[start], *arguments[place + 1 :]
        try:
            return function(*own)
        except Exception as error:
            if the_paths().is_modelled(error) or not holds_tracer(own):
                the_paths().raised.append(error)
            raise

    return among(0, len(x.options))


def and_(first: Any, second: Block) -> Any:
    return either(first, second, lambda: first)


def or_(first: Any, second: Block) -> Any:
    return either(first, lambda: first.thing if isinstance(first, Perhaps) else first, second)


def not_(x: Any) -> Any:
    if isinstance(condition := truth(x), Value):
        return emit("invert", [condition], (), bool).as_python()
    return not condition


def raise_(error: Any = None, cause: Any = None) -> NoReturn:
    if error is None:
        error = sys.exception() or RuntimeError("No active exception to reraise")
    error = error() if isinstance(error, type) else error
    if type(error) is ValueError and the_trace().is_conditional:
        _note_missing_data(error)
    the_paths().raised.append(error)
    if error is not sys.exception():
        the_paths().caught.pop(id(error), None)
    raise error from cause or error.__cause__


def _note_missing_data(error: ValueError) -> None:
    """`non_finite.turns_down_nan` for a function of NumPy or SciPy that is being traced."""
    frame = _innermost_frame()
    if author_of(frame.code.co_filename) is not Author.LIBRARY:
        return
    # Rewriting has made constants of the names of attributes.
    names = (x for code in codes_in(frame.code) for x in (*code.co_names, *code.co_consts))
    if NAN_TESTS.isdisjoint(x for x in names if type(x) is str):
        return
    held = (current(place.get()) for place in frame.variables)
    arrays = [x for x in held if isinstance(x, Array) and x.dtype.kind in "fc"]
    with the_trace().gaps.ignored():
        are_finite = [np.isfinite(x).all() for x in arrays if not is_spoiled(data_of(x))]
        if are_finite:
            missing_where(~functools.reduce(operator.and_, are_finite), ValueError, str(error))


def _may_raise(block: Any) -> bool:
    return any(raise_.__name__ in code.co_names for code in codes_in(block.__code__))


def try_(
    body: Block, clauses: Sequence[tuple[Block, Any]], otherwise: Block | None, final: Block | None
) -> None:
    paths = the_paths()
    if final:
        try:
            with paths.inside(Barrier()):
                try_(body, clauses, otherwise, None)
        finally:
            final()
        return
    entry = the_trace().execution_mask
    handlers = [Handler(classes(), _may_raise(block)) for classes, block in clauses]

    def attempt() -> None:
        with paths.inside(*reversed(handlers)):
            try:
                body()
            except Exception as error:
                if paths.handler_for(as_in_the_original(error)) not in handlers:
                    raise
                paths.leave(error)
                raise Ended from None
        if otherwise:
            otherwise()

    def handle(catch: Catch, block: Any) -> None:
        paths.join(paths.arrivals(catch), entry)
        paths.caught[id(catch.error)] = catch.error, catch.handler.fault
        if catch.is_ours:
            catch.error.args = tuple(map(_unlike_the_librarys, catch.error.args))
        try:
            raise catch.error
        except Exception as error:
            block(error)

    def is_alone() -> bool:
        return not found and not paths.is_awaited(*handlers)

    found: list[Path] = []
    found += paths.follow(attempt, is_alone)
    for handler, (_, block) in zip(handlers, clauses, strict=True):
        for catch in filter(paths.is_awaited, handler.catches):
            found += paths.follow(functools.partial(handle, catch, block), is_alone)
    paths.join(found, entry)


def _unlike_the_librarys(message: Any) -> Text:
    """The message of an error that we raise in a library's place."""
    what = "The text of a library's error"
    return Text(str(message), lambda: Refusal(what, "Tell errors apart by their class."))
