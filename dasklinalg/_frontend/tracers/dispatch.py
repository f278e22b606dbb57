"""From a function or an operator that meets a tracer to what the registry has for it."""

from __future__ import annotations

import contextlib
import functools
import itertools
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.aliasing import writable
from dasklinalg._frontend.tracers.arguments import fitted
from dasklinalg._frontend.tracers.constants import WEAK_TYPES, holds_tracer, known_array, lifted
from dasklinalg._frontend.tracers.elementwise import loop_dtypes, weak_type
from dasklinalg._frontend.tracers.integers import bounds_of
from dasklinalg._frontend.tracers.labelled import meets_labels, on_labelled
from dasklinalg._frontend.tracers.limits import give_up_where
from dasklinalg._frontend.tracers.long_integers import on_long_integers, with_long_as_floats
from dasklinalg._frontend.tracers.masked import GAPS
from dasklinalg._frontend.tracers.ragged import Extent, Ragged, aligned, entrywise, ragged, validity
from dasklinalg._frontend.tracers.registry import (
    Padding,
    Record,
    implementation_of,
    is_entrywise,
    is_ufunc,
    record_of,
    record_of_method,
)
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import modelled, refuse, the_trace
from dasklinalg._frontend.tracers.unknown_ufuncs import call_ufunc, is_called_back
from dasklinalg._frontend.tracers.values import Array, Proxy, Run, Value, name_of, refuse_unknown

_WITHOUT_THE_OPTION = "Leave that argument out, and get its effect by a step of its own."
_IDLE_IN_UFUNCS = {"order": ("K", "C"), "subok": (True,), "signature": (None,)}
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


def _as_windows(function: Any, items: Sequence[Any]) -> Any:
    """For a function that has no padding rule."""
    if not all(x.is_window for x in _ragged_in(items)):
        refuse(
            f"{name_of(function)} of an array whose length depends on the data",
            "Use np.where to keep the shape.",
        )
    return _fixed(items)


def can_apply(function: Any) -> bool:
    """Whether it is registered, or is a ufunc, or has the record of a method."""
    has_record = implementation_of(function) or record_of_method(function).implementation
    return bool(has_record) or is_ufunc(function)


def apply(function: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    the_trace()  # It raises for a tracer that has outlived its trace.
    record, is_a_ufunc = record_of(function), is_ufunc(function)
    if record.implementation is None and not is_a_ufunc:
        record = record_of_method(function)
        if record.implementation is None:
            refuse_unknown(name_of(function))
    if meets_labels(function, arguments, keywords):
        return on_labelled(apply, function, arguments, keywords)
    if not is_a_ufunc:
        arguments, keywords, out = fitted(function, record, arguments, keywords)
        if out is not None:
            return _into(out, function, arguments, keywords)
    arguments = [_prepared(x, record.takes_sequences) for x in arguments]
    if is_a_ufunc and (
        keywords.keys() - {"axis"}
        or len(arguments) > function.nin
        or _needs_callback(record, arguments)
    ):
        return _with_keywords(function, *arguments, **keywords)
    implementation: Any = record.implementation
    if lacking := record.lacking(len(arguments), keywords):
        refuse(f"{name_of(function)} with {lacking}", _WITHOUT_THE_OPTION)
    keywords = {
        name: _prepared(x, record.takes_sequences or name == "shape")
        for name, x in keywords.items()
    }
    if _ragged_in([*arguments, *keywords.values()]):
        if record.padding is Padding.ENTRYWISE:
            return entrywise(function, *arguments)
        if record.padding is Padding.ONLY_WINDOWS:
            arguments, values = _as_windows(function, [arguments, list(keywords.values())])
            keywords = dict(zip(keywords, values, strict=True))
        elif record.padding is not Padding.OWN:
            implementation = functools.partial(_by_padding_rule, record)
    result = GAPS.applied(function, implementation, arguments, keywords)
    if any(isinstance(x, Value) and x.other_dtypes for x in arguments):
        _pass_on_dtypes(function, arguments, result)
    return result


def _into(out: Any, function: Any, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
    """Each function has its own rules for an ``out`` that is unlike its result."""
    has_data = holds_tracer([*arguments, *keywords.values()])
    result = apply(function, arguments, keywords) if has_data else function(*arguments, **keywords)
    out = out[0] if type(out) is tuple else out
    out = writable(out) if isinstance(out, np.ndarray) else out
    if not isinstance(out, Array) or out.is_scalar:
        raise modelled(TypeError("output must be an array"))
    is_like = out.dtype == result.dtype or {out.dtype.kind, result.dtype.kind} <= {"i", "u"}
    if not is_like or out.ndim != result.ndim:
        refuse(f"{name_of(function)} with an out that is unlike its result", _WITHOUT_THE_OPTION)
    for length, other in zip(out.shape, result.shape, strict=True):
        fail_where(length != other, ValueError, "out has the wrong shape")
    out[...] = result
    return out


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


def _needs_callback(record: Record, items: Sequence[Any]) -> bool:
    """Whether we have no steps for a ufunc on these operands."""
    if is_called_back(record):
        return True
    return not record.takes_complex and any(map(np.iscomplexobj, items))


def _with_keywords(
    ufunc: Any, *items: Any, out: Any = None, where: Any = True, **options: Any
) -> Any:
    """Any call of a ufunc but the plainest."""
    items, out = items[: ufunc.nin], items[ufunc.nin :] or out
    targets = out if isinstance(out, tuple) else (out,)
    targets += (None,) * (ufunc.nout - len(targets))
    if len(items) != ufunc.nin or len(targets) != ufunc.nout:
        raise modelled(TypeError(f"{name_of(ufunc)} does not take this number of arguments"))
    where = where if where is True else known_array(where)
    if _needs_callback(record_of(ufunc), items):
        results = _by_callback(ufunc, items, where, options)
    else:
        results = (_by_steps(ufunc, items, **options),)
    casting = options.get("casting", "same_kind")
    outputs = tuple(
        _stored(ufunc, result, target, where, casting)
        for result, target in zip(results, targets, strict=True)
    )
    return outputs if ufunc.nout > 1 else outputs[0]


def _by_steps(
    ufunc: np.ufunc,
    items: Sequence[Any],
    dtype: Any = None,
    casting: Any = "same_kind",
    **others: Any,
) -> Any:
    for name, value in others.items():
        if value not in _IDLE_IN_UFUNCS.get(name, ()):
            refuse(f"{name_of(ufunc)} with the keyword {name}", _WITHOUT_THE_OPTION)
    if dtype is not None or casting != "same_kind":
        items = [x if type(x) in WEAK_TYPES else known_array(x) for x in items]
        signature = (*[None] * ufunc.nin, None if dtype is None else np.dtype(dtype))
        given = (*map(weak_type, items), None)
        loop = ufunc.resolve_dtypes(given, signature=signature, casting=casting)
        items = [known_array(x).astype(own) for x, own in zip(items, loop, strict=False)]
    return apply(ufunc, items, {})


def _by_callback(
    ufunc: Any, items: Sequence[Any], where: Any, options: Mapping[str, Any]
) -> Sequence[Any]:
    """The results of its own loop, which sees neither padding nor what ``where`` leaves out."""
    chosen = None if where is True else where
    extents: Sequence[Extent | None] = ()
    if not is_entrywise(ufunc):
        if chosen is not None:
            raise modelled(TypeError(f"{name_of(ufunc)} does not take the keyword where"))
        items = _as_windows(ufunc, items)
    elif _ragged_in([*items, chosen]):
        (*items, chosen), extents = aligned([*items, chosen])
        if (valid := validity(extents)) is not None:
            chosen = valid if chosen is None else valid & chosen

    def in_its_loop(*given: Any) -> Any:
        if chosen is not None:
            # An operand has to span the entries that are chosen among.
            place = max(range(len(given)), key=lambda i: type(given[i]) not in WEAK_TYPES)
            shape = np.broadcast_shapes(chosen.shape, *map(np.shape, given))
            if shape != np.broadcast_shapes(*map(np.shape, given)):
                spread = np.broadcast_to(lifted(given[place]), shape)
                given = (*given[:place], spread, *given[place + 1 :])
        return call_ufunc(ufunc, given, chosen, **options)

    results = GAPS.applied(ufunc, in_its_loop, items, {})
    return [ragged(x, extents) for x in (results if ufunc.nout > 1 else [results])]


def _stored(ufunc: Any, result: Any, target: Any, where: Any, casting: Any) -> Any:
    if target is None:
        # What ``where`` leaves out is as in `np.empty`.
        return result if where is True else np.where(where, result, result.dtype.type(0))[()]
    if not isinstance(target, Array):
        refuse("Writing data to a NumPy array")
    is_exact = result.dtype.kind in "iu" and target.dtype.kind in "iu"
    if not (is_exact or np.can_cast(result.dtype, target.dtype, casting)):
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
