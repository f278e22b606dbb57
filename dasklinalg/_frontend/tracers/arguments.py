"""Fitting a call to an implementation, which has only the options that change a result.

The signature of the original tells what each argument is, and which of them say nothing.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Mapping, Sequence
from inspect import Parameter
from types import MethodType
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.registry import Record

#: NumPy's default for a keyword that it hands on only if it is given.
_NOT_GIVEN = inspect.signature(np.sum).parameters["keepdims"].default
#: The arguments that begin so only save the library time or memory.
_HINTS = "overwrite_", "check_finite", "subok", "workers"
#: These count as defaults also where the original has no signature, as in an older NumPy.
_USUAL = {"device": (None, "cpu"), "like": (None,), "out": (None,)}
_VARIANCES = np.var, np.std, np.nanvar, np.nanstd


def _parameters_of(function: Any) -> Mapping[str, Parameter]:
    if isinstance(function, MethodType):
        # The cache must not keep its object, which may hold a whole trace.
        return dict(list(_declared_by(function.__func__).items())[1:])
    return _declared_by(function)


@functools.lru_cache(maxsize=1024)
def _declared_by(function: Any) -> Mapping[str, Parameter]:
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):
        return {}


def _by_position(parameters: Mapping[str, Parameter]) -> list[str]:
    return [name for name, x in parameters.items() if x.kind <= Parameter.POSITIONAL_OR_KEYWORD]


def _is_equal(value: Any, default: Any) -> bool:
    is_plain = type(value) is type(default) and type(value) in (int, float, str)
    return value is default or (is_plain and value == default)


def _says_nothing(name: str, value: Any, theirs: Parameter | None) -> bool:
    defaults = _USUAL.get(name, ())
    if theirs is not None:
        if name.startswith(_HINTS):
            return True
        # Our new arrays are in C's order anyway.
        defaults += (theirs.default, "C") if _is_equal(theirs.default, "K") else (theirs.default,)
    return any(_is_equal(value, default) for default in defaults)


def fitted(
    function: Any, record: Record, arguments: Sequence[Any], keywords: Mapping[str, Any]
) -> tuple[Sequence[Any], Mapping[str, Any], Any]:
    """The arguments and keywords for the implementation, and the ``out`` that is left to us.

    What does not fit even so stays among them, to be refused.
    """
    is_plain = not keywords and len(arguments) < 3 and not record.lacking(len(arguments), keywords)
    if is_plain or isinstance(function, np.vectorize | np.ufunc):
        return arguments, keywords, None
    theirs, ours = _parameters_of(function), record.signature.parameters
    their_names, our_names = _by_position(theirs), _by_position(ours)
    kinds = {x.kind for x in ours.values()}

    kept = len(arguments) if Parameter.VAR_POSITIONAL in kinds else len(our_names)
    for place, (name, x) in enumerate(zip(their_names, arguments, strict=False)):
        if x is _NOT_GIVEN or (name == "out" and name not in ours):
            kept = min(kept, place)
    kept = kept if len(arguments) <= len(their_names) else len(arguments)
    named = dict(zip(their_names[kept:], arguments[kept:], strict=False))
    if named.keys() & keywords.keys():
        return arguments, keywords, None
    named |= keywords
    arguments = list(arguments[:kept])
    # The arrays go by position, where the rules for masks and padding look for them.
    for name in their_names[len(arguments) : len(our_names)]:
        if name not in named or theirs[name].default is not Parameter.empty:
            break
        arguments.append(named.pop(name))

    has_out = "out" in theirs or not theirs
    out = named.pop("out", None) if has_out and "out" not in ours else None
    for name, value in list(named.items()):
        is_taken = name in ours or Parameter.VAR_KEYWORD in kinds
        if value is _NOT_GIVEN or (not is_taken and _says_nothing(name, value, theirs.get(name))):
            del named[name]
    if "correction" in named and function in _VARIANCES and _is_equal(named.get("ddof", 0), 0):
        # That is the array API's name for it.
        named["ddof"] = named.pop("correction")
    return arguments, named, out
