"""The call that is to be explained, in one form for operations, fits and vectorized functions."""

from __future__ import annotations

import abc
import copy
import functools
import types
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dasklinalg._api.call import Call, Policy
from dasklinalg._api.common import EAGER_FUNCTIONS
from dasklinalg._api.explain.reference import Operands, Outputs, Reference
from dasklinalg._api.interception import intercepted
from dasklinalg._api.plain_loop.eager import run_plain_loop
from dasklinalg._api.raise_statements import OwnFunction
from dasklinalg._api.results import unpacked
from dasklinalg._api.vectorize import Vectorized, task_of
from dasklinalg._api.vectorized_call import VectorizedCall
from dasklinalg._inputs.forms import nan_filled
from dasklinalg._ir.shapes import Operand, batch_shape
from dasklinalg._runtime import BlockTask
from dasklinalg._runtime.plain_loop.closures import Closure

_BY_OUR_RULES = (
    "the loop agrees once it follows our rules for integers, masks, signs and conditioning"
)
_WITH_CODES = Policy("nan", True, "python")


class Subject(abc.ABC):
    name: str
    #: The last is the mask of the wanted items, if the call has one.
    operands: Sequence[Operand]
    has_mask = False
    policy: Policy
    is_eager: bool

    @property
    def batch(self) -> tuple[Any, ...]:
        return batch_shape(self.name, self.operands)

    @abc.abstractmethod
    def on(self, arrays: Sequence[Any], policy: Policy | None = None) -> Subject:
        """The same call with other operands, and perhaps another policy."""

    @abc.abstractmethod
    def task(self) -> BlockTask:
        """What each block runs."""

    @abc.abstractmethod
    def reference(self) -> Reference: ...

    def item(self, arrays: Sequence[Any]) -> Operands:
        """As a namesake takes one item's operands, which knows neither masks nor integers."""
        return {
            x.field.name: array if x.field.kind == "index" else _as_floats(array)
            for x, array in zip(self.operands, arrays, strict=True)
            if x.field.name != "where"
        }

    def _with(self, arrays: Sequence[Any]) -> list[Operand]:
        return [x._replace(array=array) for x, array in zip(self.operands, arrays, strict=True)]


class OperationSubject(Subject):
    def __init__(self, name: str, call: Call, is_eager: bool) -> None:
        self.name, self._call, self.is_eager = name, call, is_eager
        self.operands, self.policy = call.operands, call.policy.checked(name)

    def on(self, arrays: Sequence[Any], policy: Policy | None = None) -> Subject:
        call = copy.copy(self._call)
        call.operands, call.policy = self._with(arrays), policy or self.policy
        return OperationSubject(self.name, call, self.is_eager)

    def task(self) -> BlockTask:
        return self._call.task(self.name)

    def reference(self) -> Reference:
        from dasklinalg._api.explain.namesakes import operation_reference

        names = [x.field.name for x in self.operands]
        return operation_reference(self._call.operation.name, names, self._call.options)


class FunctionSubject(Subject):
    """A fit is a vectorized function of our own."""

    def __init__(self, call: VectorizedCall, units: Sequence[Any]) -> None:
        self._call, self._units = call, units
        self.name, self.operands, self.has_mask = (
            call.function.name,
            call.every_operand,
            bool(call.mask),
        )
        self.policy, self.is_eager = call.policy, call.is_eager
        self._is_fit = isinstance(call.function.pyfunc, OwnFunction)

    def on(self, arrays: Sequence[Any], policy: Policy | None = None) -> FunctionSubject:
        operands = self._with(arrays)
        mask = operands.pop() if self.has_mask else None
        return self._changed(operands=operands, mask=mask, policy=policy or self.policy)

    def task(self) -> BlockTask:
        return task_of(self._call, self._units)[0]

    def for_trials(self) -> FunctionSubject:
        """With a copy of the function, whose counts and draws the real call does not notice."""
        return self._of(Closure(self._call.function.pyfunc).for_trials())

    def returning(self, outputs: Outputs) -> FunctionSubject:
        """With a function that has these outputs, and takes no time to find that out."""
        own = tuple(map(np.zeros_like, outputs))
        return self._of(lambda *operands, **keywords: own)

    def in_plain_loop(self, arrays: Sequence[Any]) -> Any:
        """The result of ``backend="python"``, with the codes."""
        return run_plain_loop(self.on(arrays, _WITH_CODES)._call)

    def item(self, arrays: Sequence[Any]) -> Operands:
        if self._is_fit:
            return super().item(arrays)
        return {x.field.name: array for x, array in zip(self._call.operands, arrays, strict=False)}

    def reference(self) -> Reference:
        pyfunc: Any = self._call.function.pyfunc
        if self._is_fit:
            from dasklinalg._api.explain.fit_namesakes import FIT_REFERENCES

            return FIT_REFERENCES[self.name](pyfunc.options)
        keywords = self._call.keywords
        return Reference(
            self.name,
            lambda given: pyfunc(*given.values(), **keywords),
            second_opinion=self._by_our_rules,
            why_second=_BY_OUR_RULES,
            is_users=True,
        )

    def _by_our_rules(self, ours: Outputs, given: Operands) -> Any:
        arrays = [np.asanyarray(x) for x in (*given.values(), *[True] * self.has_mask)]
        result = run_plain_loop(self.on(arrays, Policy("raise", False, "python"))._call)
        return tuple(unpacked(result))

    def _of(self, pyfunc: Callable[..., Any]) -> FunctionSubject:
        return self._changed(function=replace(self._call.function, pyfunc=pyfunc))

    def _changed(self, **fields: Any) -> FunctionSubject:
        return FunctionSubject(replace(self._call, **fields), self._units)


def subject_of(function: Any, operands: Sequence[Any], keywords: Mapping[str, Any]) -> Subject:
    """Arguments that the function does not take raise here, as they would in its call."""
    found = _is_ours(function) and intercepted(lambda: function(*operands, **keywords))
    if not found:
        name = getattr(function, "__name__", type(function).__name__)
        raise TypeError(
            f"explain takes a vectorized function, or an operation or a fit of dasklinalg, but got "
            f"{name}. Vectorize a function for one item first, as in "
            "dl.explain(dl.vectorize(function, signature='(n)->()'), x)."
        )
    return (
        FunctionSubject(*found)
        if isinstance(found[0], VectorizedCall)
        else OperationSubject(*found)
    )


def _is_ours(function: Any) -> bool:
    """Any other function must not be called, since it would run the whole job."""
    if isinstance(function, functools.partial):
        return _is_ours(function.func)
    if isinstance(function, types.MethodType):
        return _is_ours(function.__func__)
    return isinstance(function, Vectorized) or (
        isinstance(function, types.FunctionType)
        and function.__globals__["__name__"].startswith("dasklinalg.")
        and function.__name__ in EAGER_FUNCTIONS
    )


def _as_floats(array: Any) -> Any:
    floats = nan_filled(np.asanyarray(array))
    return floats.astype(np.promote_types(floats.dtype, np.float32))
