"""Asking NumPy and Python what they would do, on objects of the kinds that tracers stand for.

That tells an error which the plain loop would raise too from one that only we raise.
"""

from __future__ import annotations

import contextvars
import functools
import warnings
from collections.abc import Callable
from types import MethodType
from typing import Any

import numpy as np

from dasklinalg._common.authors import Author, author_of_module
from dasklinalg._frontend.python.merging.messages import Text
from dasklinalg._frontend.python.merging.uncertain import Alternatives, Deferring
from dasklinalg._frontend.python.objects.dictionaries import PartialDict
from dasklinalg._frontend.python.objects.lists import GrownList
from dasklinalg._frontend.python.objects.sequences import DataRange
from dasklinalg._frontend.python.state.function_trace import the_paths
from dasklinalg._frontend.tracers.aliasing import current
from dasklinalg._frontend.tracers.constants import holds_tracer
from dasklinalg._frontend.tracers.ragged import Ragged
from dasklinalg._frontend.tracers.status import described
from dasklinalg._frontend.tracers.trace import modelled, refuse
from dasklinalg._frontend.tracers.values import Array, Run
from dasklinalg._inputs.forms import Tracer

#: Uncaught, these would say nothing of use about a tracer. Our limits raise `ValueError`.
_ABOUT_TYPES = (TypeError, AttributeError, NotImplementedError)


def example(x: Any) -> Any:
    """An object of the class and shape that a plain loop would see. It shares no array."""
    x = current(x)
    if isinstance(x, Array):
        ones = np.ones((x.data if isinstance(x, Ragged) else x).shape, x.dtype)
        if not x.is_scalar:
            return ones
        return ones.item() if getattr(x, "is_python", False) is True else ones[()]
    if type(x) in (list, tuple):
        return type(x)(map(example, x))
    if isinstance(x, slice):
        return slice(*example((x.start, x.stop, x.step)))
    if isinstance(x, MethodType) and isinstance(x.__self__, Tracer):
        return getattr(example(x.__self__), x.__name__)
    if isinstance(x, Alternatives):
        return example(x.cases[1])
    if isinstance(x, Text):
        return str(x)
    if isinstance(x, Deferring):
        return example(x.resolved())
    if isinstance(x, PartialDict):
        return x.origin.copy()
    if isinstance(x, GrownList | DataRange | Run):
        return [1.0] if isinstance(x, GrownList) else range(1) if isinstance(x, DataRange) else 1.0
    return x.copy() if isinstance(x, np.ndarray) else x


def _error_of(plain: Callable[..., Any], arguments: Any, keywords: Any) -> Exception | None:
    with warnings.catch_warnings(action="ignore"):
        try:
            given = example(arguments), {key: example(x) for key, x in keywords.items()}
            # No trace is active in a new context.
            contextvars.Context().run(plain, *given[0], **given[1])
        except Exception as error:
            return error
    return None


def _judge(error: Exception, plain: Callable[..., Any], arguments: Any, keywords: Any) -> None:
    paths = the_paths()
    if paths.is_modelled(error):
        return
    owners = [x.__self__ for x in arguments if isinstance(x, MethodType)]
    if not holds_tracer([*arguments, *keywords.values(), *owners]):
        modelled(error)
        return
    if not (isinstance(error, _ABOUT_TYPES) or paths.may_be_caught(error)):
        return
    if plain is called and not owners:
        author = author_of_module(getattr(arguments[0], "__module__", None))
        if author is Author.OURS:
            modelled(error)
        # The user's code is never run on data that we have made up.
        if author is not Author.LIBRARY:
            return
    # No handler names a private class, such as NumPy's for a cast that it will not make.
    kinds = type(_error_of(plain, arguments, keywords)).__mro__
    if isinstance(error, next(kind for kind in kinds if "._" not in kind.__module__)):
        modelled(error)
    else:
        refuse(
            f"What has raised {described(error)!r}, where the plain loop would not,",
            "Write this step with the functions that the manual lists for vectorize.",
        )


def called(function: Any, /, *arguments: Any, **keywords: Any) -> Any:
    return function(*arguments, **keywords)


def raising_like(plain: Callable[..., Any], hook: Callable[..., Any]) -> Callable[..., Any]:
    """The hook, with its errors held against those of the operation that it stands for."""

    @functools.wraps(hook)
    def judged(*arguments: Any, **keywords: Any) -> Any:
        try:
            return hook(*arguments, **keywords)
        except Exception as error:
            _judge(error, plain, arguments, keywords)
            raise

    return judged
