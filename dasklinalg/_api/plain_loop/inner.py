"""A call with ``backend="python"`` inside a function that is being traced."""

from __future__ import annotations

import contextvars
import dis
import functools
import operator
from collections.abc import Hashable, Mapping
from dataclasses import replace
from types import FunctionType
from typing import Any

from dasklinalg._api.plain_loop.callbacks import as_callback, has_assumed_floats, is_beyond_probe
from dasklinalg._api.plain_loop.eager import run_plain_loop
from dasklinalg._api.plain_loop.selections import Caller
from dasklinalg._api.results import unpacked, with_arrays
from dasklinalg._api.vectorized_call import VectorizedCall
from dasklinalg._frontend.python.calls.functions import as_written
from dasklinalg._frontend.python.control.reach import holds_data, reachable
from dasklinalg._frontend.tracers.aliasing import current
from dasklinalg._frontend.tracers.constants import holds_tracer, lifted
from dasklinalg._frontend.tracers.provenance import birth_of
from dasklinalg._frontend.tracers.ragged import Extent, ragged
from dasklinalg._frontend.tracers.refusals import Refusal
from dasklinalg._frontend.tracers.trace import the_trace
from dasklinalg._frontend.tracers.unrewritten import is_rewritten
from dasklinalg._frontend.tracers.values import Value
from dasklinalg._ir.operations import Field
from dasklinalg._ir.shapes import Operand
from dasklinalg._runtime.plain_loop.closures import Borrowing, Closure


def traced_inner_loop(call: VectorizedCall, extents: Mapping[Hashable, Extent]) -> Any:
    """``extents`` are those of the selected axes, as `unselected` gives them."""
    data = {name: x for name, x in call.keywords.items() if isinstance(current(x), Value)}
    pyfunc = _runnable(call.function.pyfunc)
    constants = {name: _runnable(x) for name, x in call.keywords.items() if name not in data}
    held = [pyfunc, *constants.values()]
    if holds_data(*held) or any(map(_is_part_of_the_trace, reachable(held))):
        return _inlined(call, extents)
    if borrowed := [x for x in reachable(held) if birth_of(x) and not callable(x)]:
        pyfunc, constants = Borrowing(pyfunc, **constants), {}
        pyfunc.borrowed = borrowed
    call = replace(call, function=replace(call.function, pyfunc=pyfunc), keywords=constants)
    if call.is_eager and not data and (found := _for_all_items(call)) is not None:
        return found

    selected = {axis: x.valid for axis, x in extents.items() if isinstance(axis, str)}
    chosen = [
        x.valid.reshape(-1, *[1] * (-1 - i)) for i, x in extents.items() if isinstance(i, int)
    ]
    if chosen:
        where = functools.reduce(operator.and_, chosen, call.mask.array if call.mask else True)
        call = replace(call, mask=Operand(Field("where", ""), where, ()))
    caller = None
    if selected or data:
        kinds = {name: current(x).is_python is True for name, x in data.items()}
        cores = [tuple(x.axes) for x in call.operands]
        caller = Caller(cores, call.function.outputs, tuple(selected), kinds)
    masks = [Operand(Field("selection", ""), valid, (axis,)) for axis, valid in selected.items()]
    call = replace(call, operands=[*call.operands, *masks])
    result = as_callback(call, caller, **{name: lifted(x) for name, x in data.items()}).inlined()
    if has_assumed_floats():
        # One of them may serve as an index, which is checked for each item.
        the_trace().integers.whole_or_not_finite.update(x.number for x in unpacked(result))
    # The code has no core axes.
    pairs = zip(unpacked(result), [*call.function.outputs, ()], strict=False)
    batch = range(-len(call.batch), 0)
    return with_arrays(result, (ragged(x, [*map(extents.get, (*batch, *y))]) for x, y in pairs))


def _is_part_of_the_trace(x: Any) -> bool:
    return type(x) is FunctionType and is_rewritten(x.__code__)


def _runnable(x: Any) -> Any:
    """A function that is defined in the traced one, as written, unless it sets a nonlocal."""
    if not _is_part_of_the_trace(x):
        return x
    written = as_written(x)
    code = written.__code__
    stores = {y.argval for y in dis.get_instructions(code) if y.opname == "STORE_DEREF"}
    return written if stores.isdisjoint(code.co_freevars) else x


def _inlined(call: VectorizedCall, extents: Mapping[Hashable, Extent]) -> Any:
    """A function that holds tracers cannot run after the trace, but it may be traceable."""
    way_round = (
        'With backend="python", a function cannot close over data. Pass data as operands, or as '
        "keywords that are numbers or arrays of fixed shapes."
    )
    if extents:
        the_trace().stop(Refusal("A selection for this plain loop", way_round))
    try:
        return call.inlined()
    except Refusal as refusal:
        refusal.way_round = way_round
        raise


def _for_all_items(call: VectorizedCall) -> Any:
    """The result for constants, as plain arrays. None unless it is the same for every item."""
    if holds_tracer(call.arrays) or the_trace().is_conditional or is_beyond_probe():
        return None
    pyfunc = Closure(call.with_keywords).for_trials()
    trial = replace(call.function, pyfunc=pyfunc)
    if (cache_guards := trial.cache_guards({})) is None:
        return None
    # What it calls must not become steps of the trace.
    result = contextvars.Context().run(run_plain_loop, replace(call, function=trial, keywords={}))
    return result if trial.cache_guards({}) == cache_guards else None
