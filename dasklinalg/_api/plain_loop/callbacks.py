"""Tracing the plain loop as a callback, for a whole function or for a call inside another.

A step needs the shapes and dtypes of its outputs. So a trace stops at a plain loop whose outputs
are unknown, and starts again when they have been learned.
"""

from __future__ import annotations

import contextlib
import functools
import uuid
from collections.abc import Callable, Hashable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

from dasklinalg._api.call import Policy
from dasklinalg._api.plain_loop import probing
from dasklinalg._api.plain_loop.selections import Caller
from dasklinalg._api.results import packed
from dasklinalg._api.user_function import TracedFunction
from dasklinalg._api.vectorized_call import VectorizedCall
from dasklinalg._common.contexts import setting
from dasklinalg._frontend.python import hooks
from dasklinalg._frontend.python.state.function_trace import the_paths
from dasklinalg._frontend.python.state.paths import Ended
from dasklinalg._frontend.tracers.callbacks import call_back
from dasklinalg._frontend.tracers.masked import GAPS
from dasklinalg._frontend.tracers.refusals import users_line
from dasklinalg._frontend.tracers.signs import note_avoids_fill
from dasklinalg._frontend.tracers.status import the_status
from dasklinalg._frontend.tracers.trace import refuse, the_trace
from dasklinalg._ir.blame import Blame
from dasklinalg._runtime.plain_loop.closures import Closure
from dasklinalg._runtime.plain_loop.loop import Form, LoopCallback, PlainLoop

#: Each of them takes a trace of the function up to its call.
_MOST_LOOPS = 200


class _Unknown(BaseException):
    def __init__(self, key: Hashable, loop: PlainLoop, closure: Closure) -> None:
        self.key, self.loop, self.closure = key, loop, closure


class _Loops:
    """What is known of the plain loops in one call. It outlasts the traces."""

    def __init__(self, call: VectorizedCall) -> None:
        self._call, self.is_whole = call, call.policy.backend == "python"
        #: No handler and no ``on_error`` stands between the loop and the caller.
        self.raises = self.is_whole and call.policy.raises
        #: By their states, so that all calls of a function share its counters.
        self.closures: dict[Hashable, Closure] = {}
        self.layouts: dict[Hashable, probing.Layouts] = {}
        #: The ways to fail that the traces of their functions have shown.
        self.blames: list[Blame] = []
        #: Those that no item of the samples has reached.
        self.unreached: dict[Hashable, _Unknown] = {}
        #: For a trace that leads a sample to one loop.
        self.probes: dict[Hashable, probing.Probe] = {}

    @functools.cached_property
    def name(self) -> str:
        return uuid.uuid4().hex

    def traced(self) -> TracedFunction:
        while True:
            try:
                with _knowing(self):
                    return self._call.traced()
            except _Unknown as unknown:
                self.layouts[unknown.key] = self._learned(unknown)
            except Exception:
                # The function may have needed the names or the dtypes that were not assumed.
                if not self.unreached:
                    raise
                key, own = self.unreached.popitem()
                tried = probing.by_a_made_up_item(own.loop, own.closure.for_trials())
                self.layouts[key] = tried or self.layouts[key]

    def _learned(self, unknown: _Unknown) -> probing.Layouts:
        loop, trial = unknown.loop, unknown.closure.for_trials()
        with _knowing(None):
            layouts, blames = probing.by_tracing(loop, trial)
        if layouts:
            self.blames += blames
            return layouts
        if layouts := self._probed(unknown.key, probing.Probe(loop, trial)):
            return layouts
        is_real = all(x.dtype.kind != "c" for x in loop.operands)
        if is_real and not self.is_whole and not probing.is_open(loop):
            self.unreached[unknown.key] = unknown
            return probing.assumed(loop)
        return probing.by_a_made_up_item(loop, trial) or probing.assumed(loop)

    def _probed(self, key: Hashable, probe: probing.Probe) -> probing.Layouts:
        """Run the graph up to this loop on some of the call's items, as array code."""
        whole = self._call.function
        call = replace(
            self._call,
            function=replace(whole, pyfunc=_UpToProbe(whole.pyfunc), outputs=[()]),
            policy=Policy("nan", True, "python" if self.is_whole else "lapack"),
        )
        self.probes[key] = probe
        try:
            with _knowing(self):
                traced = call.traced()
        except Exception:  # The next trace raises it again, unless it came of ending a path.
            return ()
        finally:
            self.probes.clear()
        probe.try_samples(call, lambda sample: sample.task(traced)(None, *sample.arrays))
        return probe.layouts()


_loops: ContextVar[_Loops | None] = ContextVar("loops", default=None)


def _knowing(loops: _Loops | None) -> setting[Any]:
    return setting(_loops, loops)


def can_call_back() -> bool:
    """It cannot in a trace that is made only for the sake of its outputs' shapes."""
    return _loops.get() is not None


def has_assumed_floats() -> bool:
    """Whether the outputs of some loop are floats only because nothing is known of them."""
    return bool((loops := _loops.get()) and loops.unreached)


def is_beyond_probe() -> bool:
    """Whether a trace for a probe has ended some path, so that no item may really get here."""
    return bool((loops := _loops.get()) and loops.probes and the_paths().fatal)


def traced_with_loops(call: VectorizedCall) -> TracedFunction:
    if call.policy.backend == "python":
        call = as_callback(call)
    loops = _Loops(call)
    traced = loops.traced()
    for closure in loops.closures.values():
        closure.settle(call.is_eager)
    return traced


def as_callback(call: VectorizedCall, caller: Caller | None = None, **data: Any) -> VectorizedCall:
    """The same call of a function that only hands its operands, and this data, to a plain loop."""
    step = _LoopStep(call, caller)
    return replace(call, function=replace(call.function, pyfunc=step), keywords=data)


@dataclass(frozen=True, slots=True, eq=False)
class _LoopStep:
    call: VectorizedCall
    caller: Caller | None

    def __call__(self, /, *operands: Any, **data: Any) -> Any:
        call, name, loops = self.call, self.call.function.name, _loops.get()
        assert loops is not None
        inputs = [*operands, *data.values()]
        forms = tuple(Form(x.shape, x.dtype, _may_have_gaps(x)) for x in inputs)
        loop = PlainLoop(name, forms, call.function.outputs, call.sizes, caller=self.caller)
        closure = Closure(call.with_keywords, loops.name)
        pyfunc = call.function.pyfunc
        kind = getattr(pyfunc, "__code__", type(pyfunc))
        state: Any = closure.state or (name, kind, users_line(), repr(call.keywords))
        key = state, repr(loop)
        if key not in loops.layouts:
            if loops.probes:
                return _end_at(loops.probes.get(key), name, inputs)
            if len(loops.layouts) == _MOST_LOOPS:
                refuse(f"A function that makes over {_MOST_LOOPS} different plain loops")
            raise _Unknown(key, loop, closure)
        layouts = loops.layouts[key]
        if loops.probes:
            closure = Closure(closure.for_trials())
        elif closure.state:
            closure = loops.closures.setdefault(state, closure)
        sizes = dict(call.sizes)
        for axes, layout in zip(loop.outputs, layouts, strict=True):
            sizes.update(zip(axes, layout.core, strict=True))
        loop = replace(loop, sizes=sizes, raises=loops.raises)
        the_status().foreseen = loops.blames
        callback = LoopCallback(loop, closure, layouts, are_assumed=key in loops.unreached)
        types = [(x.core, x.dtype) for x in layouts]
        outputs = call_back(name, "python", callback, inputs, types, users_function=pyfunc)
        for layout, output in zip(layouts, outputs, strict=True):
            if layout.gap_marker is not None:
                note_avoids_fill(output)
        return packed({x.name: output for x, output in zip(layouts, outputs, strict=True)})


def _may_have_gaps(x: Any) -> bool:
    return GAPS.has_mask(x) or (GAPS.known(x) is not None and not x.ndim)


def _end_at(probe: probing.Probe | None, name: str, inputs: Sequence[Any]) -> None:
    """No item goes on from a loop whose outputs are unknown."""
    if probe:
        call_back(name, "python", probe, inputs, [])
    the_paths().fail(RuntimeError(f"the outputs of {name} are unknown"), users_line())
    raise Ended


@dataclass(frozen=True, slots=True, eq=False)
class _UpToProbe:
    """A function that can be traced although all its paths may end."""

    pyfunc: Callable[..., Any]

    def __call__(self, /, *operands: Any, **keywords: Any) -> int:
        hooks.outer(self.pyfunc)
        with contextlib.suppress(Ended):
            hooks.call(self.pyfunc, *operands, **keywords)
        the_trace().execution_mask = the_trace().top.base
        return 0
