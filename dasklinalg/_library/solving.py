"""What SciPy's solvers share: their options, the user's functions and their results."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from dasklinalg._frontend.derivatives.functions import result_of
from dasklinalg._frontend.python import hooks
from dasklinalg._frontend.python.merging.messages import BLANK, text_of_data
from dasklinalg._frontend.python.merging.uncertain import Unusable
from dasklinalg._frontend.tracers.constants import constant, holds_tracer, lifted
from dasklinalg._frontend.tracers.refusals import Refusal
from dasklinalg._frontend.tracers.registry import Padding, implements
from dasklinalg._frontend.tracers.trace import modelled, refuse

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


def calling(function: Callable[..., Any], args: Any) -> Callable[[Any], Any]:
    """The user's function of one array, which it may write to."""
    return lambda x: result_of(function, x.copy(), *as_arguments(args))


def part_of(function: Callable[..., Any], place: int) -> Callable[..., Any]:
    """Of one that returns its values and their derivatives. The trace shares equal steps."""
    return lambda *arguments: hooks.item(hooks.call(function, *arguments), place)
