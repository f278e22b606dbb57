"""From a function or an operator that meets a tracer to what the registry has for it."""

from __future__ import annotations

import contextlib
import functools
import itertools
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.constants import WEAK_TYPES, holds_tracer, known_array, lifted
from dasklinalg._frontend.tracers.elementwise import loop_dtypes, weak_type
from dasklinalg._frontend.tracers.integers import bounds_of
from dasklinalg._frontend.tracers.labelled import meets_labels, on_labelled
from dasklinalg._frontend.tracers.limits import give_up_where
from dasklinalg._frontend.tracers.long_integers import on_long_integers, with_long_as_floats
from dasklinalg._frontend.tracers.masked import GAPS
from dasklinalg._frontend.tracers.ragged import Ragged, entrywise
from dasklinalg._frontend.tracers.registry import Padding, record_of
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import modelled, refuse, the_trace
from dasklinalg._frontend.tracers.values import Array, Proxy, Run, Value, name_of, refuse_unknown

_WITHOUT_THE_OPTION = "Leave that argument out, and get its effect by a step of its own."
_OF_PYTHON = tuple(map(np.dtype, (bool, *WEAK_TYPES)))
_DIVISIONS = (np.divide, np.floor_divide, np.remainder)
_LOGICAL = (np.bitwise_and, np.bitwise_or, np.bitwise_xor)


def _prepared(item: Any, is_sequence: bool = False) -> Any:
    if isinstance(item, np.ma.MaskedArray):
        return known_array(item)
    if isinstance(item, Array) or not holds_tracer(item):
        return item
    if isinstance(item, Proxy):
        return _prepared(item.for_numpy(), is_sequence)
    if is_sequence and isinstance(item, list | tuple) and not isinstance(item[0], Run):
        return (list if isinstance(item, list) else tuple)(_prepared(x, True) for x in item)
    return item if isinstance(item, slice) else known_array(item)


def _ragged_in(items: Sequence[Any]) -> list[Ragged]:
    found = []
    for x in items:
        if isinstance(x, Ragged):
            found.append(x)
        elif isinstance(x, list | tuple):
            found += _ragged_in(x)
    return found


def _fixed(item: Any) -> Any:
    if isinstance(item, list | tuple) and _ragged_in(item):
        return type(item)(map(_fixed, item))
    return item.fixed() if isinstance(item, Ragged) else item


def apply(function: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    the_trace()
    record = record_of(function)
    if (implementation := record.implementation) is None:
        refuse_unknown(name_of(function))
    if meets_labels(function, arguments, keywords):
        return on_labelled(apply, function, arguments, keywords)
    arguments = [_prepared(x, record.takes_sequences) for x in arguments]
    has_options = keywords.keys() - {"axis"} or len(arguments) > getattr(function, "nin", 0)
    if isinstance(function, np.ufunc) and has_options:
        return _with_keywords(function, *arguments, **keywords)
    if lacking := record.lacking(len(arguments), keywords):
        refuse(f"{name_of(function)} with {lacking}", _WITHOUT_THE_OPTION)
    keywords = {
        name: _prepared(x, record.takes_sequences or name == "shape")
        for name, x in keywords.items()
    }
    if found := _ragged_in([*arguments, *keywords.values()]):
        if record.padding is Padding.ENTRYWISE:
            return entrywise(function, *arguments)
        if record.padding is Padding.ONLY_WINDOWS:
            if not all(x.is_window for x in found):
                refuse(
                    f"{name_of(function)} of an array whose length depends on the data",
                    "Use np.where to keep the shape.",
                )
            arguments, keywords = _fixed(arguments), {k: _fixed(x) for k, x in keywords.items()}
        elif record.padding is not Padding.OWN:
            implementation = functools.partial(_by_padding_rule, record)
    result = GAPS.applied(function, implementation, arguments, keywords)
    if any(isinstance(x, Value) and x.other_dtypes for x in arguments):
        _pass_on_dtypes(function, arguments, result)
    return result


def _by_padding_rule(record: Any, /, *arguments: Any, **keywords: Any) -> Any:
    bound = record.signature.bind(*arguments, **keywords)
    bound.apply_defaults()
    return record.padding(record.implementation, *bound.args, **bound.kwargs)


def _pass_on_dtypes(function: Any, arguments: Sequence[Any], result: Any) -> None:
    """Those that the result has in the plain loop, on the paths where an argument has another."""
    if not isinstance(result, Value) or any(result is x for x in arguments):
        return
    if not isinstance(function, np.ufunc):
        first = arguments[0]
        if isinstance(first, Value) and first.dtype == result.dtype and function is not np.astype:
            result.other_dtypes = first.other_dtypes
        return
    found = set()
    for items in itertools.product(*map(_on_each_path, arguments)):
        with contextlib.suppress(TypeError):
            found.add(loop_dtypes(function, *items)[-1])
    result.other_dtypes = frozenset(found - {result.dtype})


def _on_each_path(x: Any) -> list[Any]:
    if not isinstance(x, Value):
        return [x if type(x) in (*WEAK_TYPES, bool) else known_array(x)]
    zeros = [dtype.type(0) for dtype in x.other_dtypes]
    is_weak = x.is_python is not False
    return [x, *(y.item() if is_weak and y.dtype in _OF_PYTHON else y for y in zeros)]


def _with_keywords(
    ufunc: np.ufunc,
    *items: Any,
    out: Any = None,
    where: Any = True,
    dtype: Any = None,
    **others: Any,
) -> Any:
    items, out = items[: ufunc.nin], items[ufunc.nin :] or out
    (target,) = out if isinstance(out, tuple) else (out,)
    if others or (target is None and where is not True):
        refuse(
            f"{name_of(ufunc)} with the keyword {next(iter(others), 'where')}", _WITHOUT_THE_OPTION
        )
    if dtype is not None:
        items = tuple(x if type(x) in WEAK_TYPES else known_array(x) for x in items)
        signature = (*[None] * ufunc.nin, np.dtype(dtype))
        loop = ufunc.resolve_dtypes((*map(weak_type, items), None), signature=signature)
        items = tuple(known_array(x).astype(own) for x, own in zip(items, loop, strict=False))
    result = apply(ufunc, items, {})
    if target is None:
        return result
    if not isinstance(target, Array):
        refuse("Writing data to a NumPy array")
    is_exact = result.dtype.kind in "iu" and target.dtype.kind in "iu"
    if not (is_exact or np.can_cast(result.dtype, target.dtype, "same_kind")):
        raise modelled(
            TypeError(f"{name_of(ufunc)} cannot cast {result.dtype} to {target.dtype} in place")
        )
    if result.ndim > target.ndim:
        raise modelled(
            ValueError(f"{name_of(ufunc)}: a result of shape {result.shape} does not fit in place")
        )
    target[...] = result if where is True else np.where(where, result, target)
    return target


def _is_python(item: Any) -> Any:
    return type(item) in (*WEAK_TYPES, bool) or getattr(item, "is_python", False)


def operate(ufunc: np.ufunc, *items: Any) -> Any:
    """An operator is its ufunc, unless all that it takes are Python's own numbers."""
    if any(x is None or isinstance(x, str) for x in items):
        return NotImplemented
    items = with_long_as_floats(ufunc, items)
    if (found := on_long_integers(ufunc, *items)) is not None:
        return found
    if ufunc is np.power and isinstance(items[0], Array) and items[0].ndim and _is_two(items[1]):
        # NumPy takes this shortcut, which gives booleans another dtype.
        return np.square(items[0])
    flags = [flag for flag in map(_is_python, items) if flag is not True]
    if any(flag is False for flag in flags):
        return apply(ufunc, items, {})
    is_python = functools.reduce(operator.and_, flags) if flags else True
    if not flags and ufunc not in _LOGICAL:
        items = tuple(map(_as_number, items))
    if ufunc in _DIVISIONS and (isinstance(items[1], Value) or not items[1]):
        is_nonzero = (
            isinstance(items[1], Value)
            and items[1].dtype.kind == "i"
            and bounds_of(items[1])[0] > 0
        )
        if not is_nonzero:
            fail_where((lifted(items[1]) == 0) & is_python, ZeroDivisionError, "division by zero")
    if ufunc is np.power:
        items = _for_power(items[0], items[1], is_python)
    result = apply(ufunc, items, {})
    if ufunc is np.power and result.dtype.kind == "f":
        _check_power(result, lifted(items[0]), lifted(items[1]), is_python)
    number = result.as_python(is_python)
    number.other_dtypes = result.other_dtypes
    return number


def _is_two(item: Any) -> bool:
    return type(item) is int and item == 2


def _as_number(item: Any) -> Any:
    if isinstance(item, Value):
        return item.astype(np.int64).as_python() if item.dtype.kind == "b" else item
    return int(item) if isinstance(item, bool) else item


def _for_power(base: Any, exponent: Any, is_python: Any) -> tuple[Any, Any]:
    """An integer to a negative power is a float."""
    is_whole = all(lifted(x).dtype.kind == "i" for x in (base, exponent))
    if is_python is True and is_whole and bounds_of(exponent)[0] < 0:
        return lifted(base, np.float64).as_python(), exponent
    return base, exponent


def _check_power(result: Any, base: Any, exponent: Any, is_python: Any) -> None:
    is_lost = ~np.isfinite(result) & np.isfinite(base) & np.isfinite(exponent) & is_python
    fail_where(is_lost & (base == 0), ZeroDivisionError, "0 cannot be raised to a negative power")
    give_up_where(is_lost & np.isnan(result), "a power of a negative number is complex")
    fail_where(is_lost & ~np.isnan(result), OverflowError, "a power is out of range")
