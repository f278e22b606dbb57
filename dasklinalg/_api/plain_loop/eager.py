"""An eager call, whose outputs get their shapes and dtypes from what the function returns.

A graph must know its outputs beforehand. So the one output of this graph is the row in which the
plain loop has kept an item's results, which is -1 for an item that has none.
"""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

import numpy as np

from dasklinalg._api import modes
from dasklinalg._api.call import Policy
from dasklinalg._api.lazy.callers import is_dasks_probe
from dasklinalg._api.plain_loop.probing import assumed, by_a_made_up_item, by_tracing, is_open
from dasklinalg._api.raise_statements import completed, foreseen_in
from dasklinalg._api.results import packed, unpacked
from dasklinalg._api.user_function import TracedFunction, UserFunction, form_of
from dasklinalg._api.vectorized_call import VectorizedCall
from dasklinalg._common.contexts import setting
from dasklinalg._common.devices import array_module, to_host
from dasklinalg._common.errors import NON_FINITE, BatchError
from dasklinalg._frontend.tracers.callbacks import call_back
from dasklinalg._frontend.tracers.failure import fill_value
from dasklinalg._ir.blame import Blame
from dasklinalg._ir.callbacks import Outcome
from dasklinalg._ir.sites import code_of
from dasklinalg._runtime import Failures, OutputLayout
from dasklinalg._runtime.failures import blame_for
from dasklinalg._runtime.plain_loop.closures import Closure
from dasklinalg._runtime.plain_loop.iterations import (
    first_code,
    is_in_a_loop,
    note_code,
    with_code,
)
from dasklinalg._runtime.plain_loop.loop import Form, PlainLoop


class _Run:
    def __init__(self, call: VectorizedCall) -> None:
        name, self._function = call.function.name, call.with_keywords
        forms = tuple(map(form_of, call.operands))
        self._loop = PlainLoop(name, forms, call.function.outputs, call.sizes, call.policy.raises)
        self._prepared, self._rows = self._loop.prepared(self._function), range(0)
        # One more row is for the filling.
        self.returns = self._loop.returns(math.prod(call.batch) + 1)
        self._call, self.traced = call, _graph_of_rows(name, forms, call.policy)
        self._known: dict[int, Outcome] = {}
        #: What the call counts for as a step of a plain loop: if it returns, and if it raises.
        self.code = self.failure = 0
        #: For each code, the first exception that has given it.
        self.blames: dict[int, Blame] = {}

    def rows_and_codes(self, is_step: bool) -> list[Any]:
        call, row = self._call, np.zeros(1, np.intp)
        # Another plain loop makes such a call for each of its items, and a task takes far longer.
        # So the task is left for the item whose outcome it must tell.
        if is_step and not (call.batch or call.mask) and {*map(type, call.arrays)} == {np.ndarray}:
            self._known = self([x[None] for x in call.arrays], row)
            if not self._known:
                return [row.reshape(())]
        return unpacked(modes.run_eagerly(call.task(self.traced), call.arrays))

    def __call__(self, inputs: Sequence[np.ndarray], kept_in: np.ndarray) -> dict[int, Outcome]:
        if self._known:
            kept_in[...] = 0
            return self._known
        self._rows = rows = range(self._rows.stop, self._rows.stop + len(kept_in))
        kept_in[...] = np.arange(rows.start, rows.stop)
        outcomes = self._loop.run(self._prepared, inputs, rows, self.returns)
        if outcomes:
            self.code = first_code([self.code, *(x.code for x in outcomes.values())])
        for code, error, _ in outcomes.values():
            if error is not None and code != NON_FINITE:
                if (code := code or code_of(error)) not in self.blames:
                    self.blames[code] = blame_for(error, code)
                self.failure = self.failure or code
        return outcomes

    def layouts(self) -> Sequence[OutputLayout]:
        if layouts := self.returns.layouts():
            return layouts
        loop, trial = self._loop, Closure(self._function).for_trials()
        layouts, _ = by_tracing(loop, trial)
        return layouts or (is_open(loop) and by_a_made_up_item(loop, trial)) or assumed(loop)


#: The graph finds its run here, so that it is traced once for all calls.
_run: ContextVar[_Run] = ContextVar("run")


def _callback(inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]) -> dict[int, Outcome]:
    return _run.get()(inputs, outputs[0])


@functools.lru_cache(maxsize=128)
def _graph_of_rows(name: str, forms: tuple[Form, ...], policy: Policy) -> TracedFunction:
    def row(*operands: Any) -> Any:
        return call_back(name, "python", _callback, operands, [((), np.dtype(np.intp))])[0]

    return UserFunction(row, name, [()]).traced(forms, {}, {}, policy)


def run_plain_loop(call: VectorizedCall) -> Any:
    if is_dasks_probe():
        call = replace(call, policy=call.policy._replace(on_error="nan"))
    is_step = call.policy.raises and is_in_a_loop()
    run = _Run(call)
    try:
        with setting(_run, run):
            rows, *info = run.rows_and_codes(is_step)
    except BatchError as error:
        if not is_step:
            raise
        raise with_code(_as_its_cause(error), run.failure) from error.__cause__
    if is_step:
        note_code(run.code)
    xp, rows, layouts = array_module(rows), to_host(rows), run.layouts()
    is_in_order = np.array_equal(np.ravel(rows), np.arange(rows.size))
    results = {}
    for (name, core, dtype, *_), values in zip(layouts, run.returns.arrays(layouts), strict=True):
        values[-1] = fill_value(dtype)
        own = values[:-1].reshape(rows.shape + core) if is_in_order else values[rows]
        results[name] = xp.asarray(own)[()]
    if not info:
        return packed(results)
    blames, sites = foreseen_in([call.function.pyfunc])
    blames = completed(blames, run.blames.values())
    failures = Failures.of_function(blames, False, [*sites, *run.traced.failures.open_sites])
    return packed({**results, "info": info[0]}, None, failures)


class _Twofold(BatchError):
    """It has its cause's class too, but neither the arguments nor the text of that."""

    __str__ = BaseException.__str__

    def __reduce__(self) -> tuple[Any, ...]:
        return BatchError, (str(self), self.indices)


def _as_its_cause(error: BatchError) -> BatchError:
    """In a kernel, the caller's handler meets the inner function's own exception."""
    if error.__cause__ is not None and not isinstance(error, kind := type(error.__cause__)):
        with contextlib.suppress(TypeError):  # Not all classes can be combined.
            both: Any = type("BatchError", (_Twofold, kind), {})
            own: BatchError = both.__new__(both, str(error))
            vars(own).update(vars(error))
            return own
    return error
