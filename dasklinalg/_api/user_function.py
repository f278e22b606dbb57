"""The user's function for one item, run on tracers."""

from __future__ import annotations

import contextlib
import math
import pickle
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._api.call import Policy
from dasklinalg._api.fills import filled, gap_marker, with_room_for
from dasklinalg._api.inner_calls import trace_for_each
from dasklinalg._api.raise_statements import completed, foreseen_in
from dasklinalg._common.caches import LRU
from dasklinalg._common.errors import IN_DOUBT, NON_FINITE
from dasklinalg._common.parcels import Portable
from dasklinalg._frontend.python import hooks
from dasklinalg._frontend.python.cache_guards import key_of
from dasklinalg._frontend.python.merging.uncertain import as_outputs, assignable, resolved
from dasklinalg._frontend.python.retracing import trace_function
from dasklinalg._frontend.python.rewriting.source import receive, sources_to_send
from dasklinalg._frontend.python.state.function_trace import the_effects, the_paths
from dasklinalg._frontend.python.state.paths import Border
from dasklinalg._frontend.tracers.constants import any_length, lifted, literal
from dasklinalg._frontend.tracers.masked import GAPS
from dasklinalg._frontend.tracers.nesting import graph_of
from dasklinalg._frontend.tracers.ragged import Ragged
from dasklinalg._frontend.tracers.refusals import Refusal, at_one_line
from dasklinalg._frontend.tracers.status import the_status
from dasklinalg._frontend.tracers.trace import the_trace
from dasklinalg._frontend.tracers.values import operand
from dasklinalg._inputs.stored import may_be_masked
from dasklinalg._ir.operations import Field
from dasklinalg._ir.program import Program
from dasklinalg._ir.shapes import Operand
from dasklinalg._runtime import Failures, OutputLayout
from dasklinalg._runtime.names import check_count, measured, named_outputs
from dasklinalg._runtime.plain_loop.loop import Form


class TracedFunction(NamedTuple):
    program: Program
    outputs: tuple[OutputLayout, ...]
    failures: Failures
    #: Whether the same trace will serve again, as long as its cache guards stay the same, and is
    #: small enough for other caches to hold.
    is_kept: bool = False

    @property
    def constant_bytes(self) -> int:
        return sum(x.nbytes for x in self.program.constants)


def form_of(x: Operand) -> Form:
    """Masked integers need room for NaN."""
    is_masked, dtype = may_be_masked(x.array), x.array.dtype
    dtype = np.dtype(np.float64 if is_masked and dtype.kind in "iu" else dtype.char)
    return Form(x.core, dtype, is_masked, math.prod(x.batch) == 1)


#: The most traces that are kept, the bytes of all their constants, and those of a small one.
_MOST_TRACES, _MOST_BYTES, _FEW_BYTES = 32, 1 << 28, 1 << 22


class _Traces(LRU[Any, TracedFunction]):
    """One with large constants, such as the indices of all pairs, takes the room of several."""

    @staticmethod
    def getsizeof(value: TracedFunction) -> int:
        return max(value.constant_bytes, _MOST_BYTES // _MOST_TRACES)


_recent = _Traces(_MOST_BYTES)


@dataclass(frozen=True)
class UserFunction(Portable):
    pyfunc: Callable[..., Any]
    name: str
    #: The core axes of each output, by the signature.
    outputs: Sequence[tuple[str, ...]]
    max_iterations: int = 10_000
    #: For integers and booleans, in place of -1 and false.
    fill_value: int | None = None

    def traced(
        self,
        forms: tuple[Form, ...],
        sizes: Mapping[str, int],
        keywords: Mapping[str, Any],
        policy: Policy,
    ) -> TracedFunction:
        cache_guards = self.cache_guards(keywords)
        options = policy.raises, policy.return_info, self.fill_value
        key = cache_guards, forms, tuple(sizes.items()), options
        if cache_guards is None or (found := _recent.get(key)) is None:
            found, is_pure = trace_function(
                self.name, lambda: self._trace(forms, dict(sizes), keywords, policy)
            )
            if (
                cache_guards is not None
                and is_pure
                and not found.program.graph.calls_python
                and found.constant_bytes <= _MOST_BYTES
            ):
                _recent[key] = found = found._replace(is_kept=found.constant_bytes < _FEW_BYTES)
        return found

    def cache_guards(self, keywords: Mapping[str, Any]) -> Hashable | None:
        """A key for all that a trace depends on besides the operands, if there is one."""
        reachable = key_of(self.pyfunc, dict(keywords)) if keywords else key_of(self.pyfunc)
        return reachable and (reachable, self.name, *self.outputs, self.max_iterations)

    def __getstate__(self) -> Any:
        """An eager function in ``map_blocks`` is traced on a worker, which has no notebook."""
        return vars(self), pickle.dumps(sources_to_send(self.pyfunc))

    def __setstate__(self, state: Any) -> None:
        vars(self).update(state[0])
        receive(pickle.loads(state[1]))

    def traced_parts(self) -> tuple[Any, ...]:
        return self.pyfunc, self.name, list(self.outputs), self.max_iterations

    def _trace(
        self,
        forms: Sequence[Form],
        sizes: dict[str, int],
        keywords: Mapping[str, Any],
        policy: Policy,
    ) -> TracedFunction:
        trace, status = the_trace(), the_status()
        the_effects().package = (getattr(self.pyfunc, "__module__", None) or "").partition(".")[0]
        # Beside operands that are all single items, none counts as shared.
        is_batch = not all(x.is_single for x in forms)
        arrays = [
            operand(i, x.core, x.dtype, is_batch and x.is_single) for i, x in enumerate(forms)
        ]
        if masked := [x for x, form in zip(arrays, forms, strict=True) if form.may_be_masked]:
            GAPS.follow(*masked)
        for x in (self.pyfunc, getattr(self.pyfunc, "__self__", None), *keywords.values()):
            hooks.outer(x)
        names, outputs = self._run_once(arrays, sizes, keywords)
        trace.lift_limit()
        trace.execution_mask = trace.top.base
        # The line of this call would outlast it, in a trace that later calls use too.
        with at_one_line(the_paths().last_return):
            is_missing = GAPS.conclude(outputs)
            if (chosen := self.fill_value) is not None:
                outputs = [with_room_for(self.name, chosen, x) for x in outputs]
            markers, failure = [gap_marker(x, chosen) for x in outputs], status.failure.copy()
            if is_missing is not None:
                outputs = filled(outputs, is_missing, chosen)
                failure = np.where(is_missing, 0, failure)
            if not policy.raises:
                outputs = filled(outputs, failure > 0, chosen) if status.can_fail else outputs
                info = status.info if policy.return_info else literal(0, np.int32)
                if is_missing is not None and policy.return_info:
                    info = np.where(is_missing, NON_FINITE, info)
                failure = np.where(failure == IN_DOUBT, failure, info)
            graph = graph_of(trace, [result.number for result in (*outputs, failure)])
        may_be_filled = is_missing is not None or (status.can_fail and not policy.raises)
        layouts = (
            OutputLayout(name, x.shape, x.dtype, marker, may_be_filled)
            for name, x, marker in zip(names, outputs, markers, strict=True)
        )
        foreseen, sites = foreseen_in(status.untraced if policy.return_info else ())
        blames = [*status.blames, *completed(status.foreseen * policy.return_info, foreseen)]
        failures = Failures.of_function(blames, policy.raises, [*status.callback_sites, *sites])
        program = Program(self.name, graph, tuple(trace.constants), tuple(trace.callbacks))
        return TracedFunction(program, tuple(layouts), failures)

    def inlined(
        self,
        operands: Sequence[Operand],
        sizes: dict[str, int],
        keywords: Mapping[str, Any],
        policy: Policy,
        where: Any = None,
    ) -> Any:
        """The call, as steps of the vectorized function that makes it."""
        status, names = the_status(), list[str]()

        def run(arrays: Sequence[Any]) -> list[Any]:
            own = [lifted(x).copy() for x in arrays]
            with contextlib.nullcontext() if policy.raises else status.apart():
                before = status.failure.copy(), status.info.copy()
                with the_paths().inside(Border(lets_failures_pass=policy.raises)):
                    names[:], outputs = self._run_once(own, sizes, keywords)
                if (is_missing := status.take_back_missing(*before)) is not None:
                    outputs = filled(outputs, is_missing)
                if policy.raises:
                    return [*outputs, literal(0, np.int32)]
                return [*filled(outputs, status.failure > 0), status.info.copy()]

        def for_one_item(*arrays: Any) -> list[Any]:
            if where is None:
                return run(arrays)
            found: list[Any] = []
            hooks.if_(
                is_chosen := lifted(arrays[-1], bool), lambda: found.extend(run(arrays[:-1])), None
            )
            return filled(found, ~is_chosen)

        masks = [] if where is None else [Operand(Field("where", ""), lifted(where), ())]
        return trace_for_each(self.name, [*operands, *masks], for_one_item, names, policy)

    def _run_once(
        self, arrays: Sequence[Any], sizes: dict[str, int], keywords: Mapping[str, Any]
    ) -> tuple[Sequence[str], list[Any]]:
        paths = the_paths()
        outer_limit, paths.max_iterations = paths.max_iterations, self.max_iterations
        try:
            returned = hooks.call(self.pyfunc, *arrays, **keywords)
            returned = resolved(as_outputs(assignable(returned)))
        finally:
            paths.max_iterations = outer_limit
        if returned is None:
            raise paths.error_for_all() or TypeError(
                f"{self.name} returned None, and not its outputs"
            )
        names, values = named_outputs(returned, len(self.outputs))
        outputs = [self._output(x) for x in values]
        check_count(self.name, outputs, self.outputs)
        sizes.update(measured(self.name, outputs, self.outputs, sizes))
        return names, outputs

    def _output(self, returned: Any) -> Any:
        try:
            x = any_length(hooks.current(resolved(assignable(returned))))
            if isinstance(x, Ragged) and not x.is_window:
                way_round = (
                    "Assign it to a part of an array of fixed shape, such as np.full(n, np.nan)."
                )
                the_trace().stop(Refusal("An output whose shape depends on the data", way_round))
        except Refusal as refusal:
            refusal.line = the_paths().last_return or refusal.line
            raise
        return x.fixed().copy()
