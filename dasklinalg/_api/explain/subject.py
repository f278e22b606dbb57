"""The call that is to be explained, and the plain loop that it is held against."""

from __future__ import annotations

import functools
import math
import types
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dasklinalg._api import modes
from dasklinalg._api.call import Policy
from dasklinalg._api.common import EAGER_FUNCTIONS
from dasklinalg._api.explain.agreement import Answer, Operands, Reference, has_gaps
from dasklinalg._api.explain.namesakes import NAMESAKES
from dasklinalg._api.interception import intercepted
from dasklinalg._api.plain_loop.eager import run_plain_loop
from dasklinalg._api.raise_statements import OwnFunction
from dasklinalg._api.results import unpacked
from dasklinalg._api.vectorize import Vectorized, task_of
from dasklinalg._api.vectorized_call import VectorizedCall
from dasklinalg._inputs.forms import nan_filled
from dasklinalg._ir.graph import Graph
from dasklinalg._ir.shapes import batch_shape
from dasklinalg._runtime import BlockTask
from dasklinalg._runtime.names import named_outputs
from dasklinalg._runtime.plain_loop.closures import Closure

#: SciPy's searches stop at a slope of 1e-5, or at a gain of 2e-9, which leaves about this.
_OF_A_MINIMUM = 1e-3


class Subject:
    """Arguments that the function does not take raise here, as they would in its call."""

    def __init__(self, function: Any, operands: Sequence[Any], keywords: Mapping[str, Any]) -> None:
        if not (
            found := _is_ours(function) and intercepted(lambda: function(*operands, **keywords))
        ):
            name = getattr(function, "__name__", type(function).__name__)
            raise TypeError(
                "explain takes a vectorized function, or an operation or a fit of dasklinalg, but "
                f"got {name}. Vectorize a function for one item first, as in "
                "dl.explain(dl.vectorize(function, signature='(n)->()'), x)."
            )
        self.is_operation = not isinstance(found[0], VectorizedCall)
        if self.is_operation:
            self.name, self._call, self.is_eager = found
            self.mask, self.is_users = None, False
        else:
            self._call, self._units = found
            self.name, self.is_eager = self._call.function.name, self._call.is_eager
            self.mask = self._call.mask
            self.is_users = not isinstance(self._call.function.pyfunc, OwnFunction)
        self.policy = self._call.policy.checked(self.name, not self.is_operation)
        self.operands = self._call.operands
        self.every_operand = [*self.operands, self.mask] if self.mask else self.operands
        self.batch = batch_shape(self.name, self.every_operand)
        if self.is_eager:
            modes.check_in_memory(self.name, self.every_operand)

    def task(self, **changes: Any) -> BlockTask:
        """What each block runs. Of a vectorized function, fields of the call can be changed."""
        if self.is_operation:
            return self._call.task(self.name)
        return task_of(replace(self._call, **changes), self._units)[0]

    def task_returning(self, outputs: Sequence[Any]) -> BlockTask:
        """That of a plain loop with these outputs. The real one would try its function first."""
        own = tuple(map(np.zeros_like, outputs))
        return self.task(function=replace(self._call.function, pyfunc=lambda *_, **__: own))

    def spare_the_function(self) -> None:
        """From now on a copy runs, so that the real call does not notice its counts and draws."""
        function = self._call.function
        copy = replace(function, pyfunc=Closure(function.pyfunc).for_trials())
        self._call = replace(self._call, function=copy)

    def in_python(self, arrays: Sequence[Any], raises: bool = False) -> Any:
        """The result of ``backend="python"``, with its codes unless it raises."""
        operands = [x._replace(array=y) for x, y in zip(self.operands, arrays, strict=True)]
        policy = Policy("raise", not raises, "python")
        return run_plain_loop(replace(self._call, operands=operands, mask=None, policy=policy))

    def item(self, arrays: Sequence[Any]) -> Operands:
        """As the plain loop takes it. A namesake knows neither masks nor our rules for dtypes."""
        return {
            x.field.name: array if self.is_users or x.field.kind == "index" else _as_floats(array)
            for x, array in zip(self.operands, arrays, strict=True)
        }

    def reference(self, eps: float, graph: Graph | None) -> Reference:
        if self.is_users:
            pyfunc, keywords = self._call.function.pyfunc, self._call.keywords
            count = len(self._call.function.outputs)
            return Reference(
                self.name,
                lambda given: tuple(named_outputs(pyfunc(*given.values(), **keywords), count)[1]),
                eps,
                _tolerance_of(graph, eps) if graph else 0,
                lambda outputs, given: outputs,
                lambda ours, given: tuple(
                    unpacked(self.in_python(list(map(np.asanyarray, given.values())), True))
                ),
                functools.partial(_doubt_of_order, graph),
                is_users=True,
            )
        options = self._call.options if self.is_operation else self._call.function.pyfunc.options
        name = (
            self._call.operation.name.removeprefix("checked_") if self.is_operation else self.name
        )
        namesake = NAMESAKES.get(name) or NAMESAKES[self.name]
        title, function, comparable, tolerance, restarts = namesake
        # No namesake takes a limit on the condition, holds factors against one, or confirms a fit.
        # Where a matrix equation has no solution, SciPy may give that of a nearby one.
        is_stricter = not self.is_operation or name.endswith(
            ("_solve", "_lyapunov", "_are", "_sylvester", "sqrtm", "logm")
        )
        return Reference(
            *(title, lambda given: function(options, **given), eps, tolerance),
            lambda outputs, given: comparable(outputs, options, **given),
            (lambda ours, given: function(options, start=ours[0], **given)) if restarts else None,
            functools.partial(_doubt_of_namesake, is_stricter),
        )


def _is_ours(function: Any) -> bool:
    """Any other function must not be called, since it would run the whole job."""
    if isinstance(function, functools.partial | types.MethodType):
        return _is_ours(
            function.func if isinstance(function, functools.partial) else function.__func__
        )
    home = getattr(function, "__globals__", {}).get("__name__", "")
    is_public = home.startswith("dasklinalg.") and function.__name__ in EAGER_FUNCTIONS
    return is_public or isinstance(function, Vectorized)


def _as_floats(array: Any) -> Any:
    floats = nan_filled(np.asanyarray(array))
    return floats.astype(np.promote_types(floats.dtype, np.float32))


def _tolerance_of(graph: Graph, eps: float) -> float:
    """For what shows in no operand: where a search for a minimum stops, and the condition of a
    matrix that the function makes."""
    has_search = any(x.kind == "detached" and x.detail for x in graph.every_step())
    return max(_OF_A_MINIMUM * has_search, 10 * math.sqrt(eps) * bool(graph.problems))


def _doubt_of_order(graph: Graph | None, ours: Answer, loops: Answer, given: Operands) -> str:
    if graph is None or isinstance(ours, str) or isinstance(loops, str):
        return ""
    kinds = {x.detail.name if x.kind == "call" else x.kind for x in graph.every_step()}
    if kinds & {"eig", "eigvals"}:
        return "eig may give another order and other signs than NumPy's"
    if "schur" in kinds:
        return "schur may give another order and other signs than SciPy's"
    if "argsort" in kinds and any(np.unique(x).size < x.size for x in given.values()):
        return "NumPy's argsort may put equal values in another order"
    is_reordered = all(
        np.array_equal(np.sort(x, None), np.sort(y, None))
        for x, y in zip(ours, loops, strict=False)
    )
    is_partition = kinds & {"sort", "argsort"} and is_reordered
    return "only the order differs, as it may after a partition" if is_partition else ""


def _doubt_of_namesake(is_stricter: bool, ours: Answer, loops: Answer, given: Operands) -> str:
    if (is_stricter or "rcond" in given) and (isinstance(ours, str) or isinstance(loops, str)):
        return "one of the two fails by a rule of its own"
    # We scale data whose squares are out of range.
    floats = [
        (abs(x).max(initial=0), np.finfo(x.dtype)) for x in given.values() if x.dtype.kind in "fc"
    ]
    is_extreme = any(0 < size < x.tiny**0.5 or x.max**0.5 < size < math.inf for size, x in floats)
    if is_extreme or (
        not isinstance(loops, str) and has_gaps(loops) and not has_gaps(given.values())
    ):
        return "the loop overflows or divides by zero"
    return ""
