"""What SciPy's solvers share: their options, the user's functions and their results."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import numpy as np

from dasklinalg._frontend.derivatives.functions import result_of
from dasklinalg._frontend.python import hooks
from dasklinalg._frontend.python.calls.functions import run
from dasklinalg._frontend.python.merging.messages import BLANK, text_of_data
from dasklinalg._frontend.python.merging.uncertain import Unusable
from dasklinalg._frontend.tracers.constants import constant, holds_tracer, lifted
from dasklinalg._frontend.tracers.refusals import Refusal
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.trace import modelled, refuse, the_trace

#: The function that a solver is given may be all that meets data.
implements_solver = functools.partial(
    implements, padding=Padding.OWN, takes_sequences=True, takes_functions=True
)

#: Each item has its own, so it serves only to be printed or raised.
MESSAGE = text_of_data(BLANK, True)


def refuse_others(options: Mapping[str, Any], known: Collection[str] = ()) -> None:
    for name, value in options.items():
        is_off = value is None or value is False or (type(value) is int and not value)
        if name not in known and not is_off:
            refuse(f"The option {name}")


def method_among(method: Any, *known: str) -> str:
    """As it is spelled among those that we have."""
    for name in known:
        if isinstance(method, str) and method.lower() == name.lower():
            return name
    refuse(f"The method {getattr(method, '__name__', method)}", f"It has {', '.join(known)}.")


def limit_of(name: str, limit: Any) -> Any:
    """Of a count of steps. SciPy takes any number, and Inf for none.

    A loop over its range is never written out, and ``max_iterations`` does not bound it.
    """
    if holds_tracer(limit):
        refuse(f"The option {name} from the data", "Give one number for all items.")
    return constant(np.ceil(min(limit, 2**62)), np.int64)


def lacking(*fields: str) -> dict[str, Any]:
    """Fields of SciPy's result that are refused if they are used."""
    return {name: Unusable(functools.partial(Refusal, f"The field {name}")) for name in fields}


def as_arguments(args: Any) -> tuple[Any, ...]:
    return args if isinstance(args, tuple) else (args,)


def as_number(value: Any) -> Any:
    """What a user's function has returned, as one float."""
    if (value := lifted(value)).size != 1:
        raise modelled(ValueError("the function must return a scalar"))
    return lifted(value, np.float64).reshape(())[()].copy()


@contextlib.contextmanager
def _with_masks() -> Iterator[None]:
    """A solver takes gaps for NaN, but the user's function must pass over those of masked data."""
    gaps = the_trace().gaps
    before, gaps.is_ignoring = gaps.is_ignoring, False
    try:
        yield
    finally:
        gaps.is_ignoring = before


def returned_by(function: Callable[..., Any], *arguments: Any) -> Any:
    with _with_masks():
        return result_of(function, *arguments)


def as_in_scipy(function: Any, arguments: Mapping[str, Any]) -> Any:
    """Trace the Python of a function that is registered."""

    def call(own: Any, /, *arguments: Any, **keywords: Any) -> Any:
        with _with_masks():
            return hooks.call(own, *arguments, **keywords)

    given = {
        name: functools.partial(call, x) if callable(x) else x for name, x in arguments.items()
    }
    return run(function, (), given)


def by_name(function: Any, arguments: Any, keywords: Any) -> dict[str, Any]:
    return inspect.signature(function).bind(*arguments, **keywords).arguments


def calling(function: Callable[..., Any], args: Any) -> Callable[[Any], Any]:
    """The user's function of one array, which it may write to."""
    return lambda x: returned_by(function, x.copy(), *as_arguments(args))


def part_of(function: Callable[..., Any], place: int) -> Callable[..., Any]:
    """Of one that returns its values and their derivatives. The trace shares equal steps."""
    return lambda *arguments: hooks.item(hooks.call(function, *arguments), place)
