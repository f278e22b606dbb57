"""A function for one item, made into a function of stacks."""

from __future__ import annotations

import copy
import functools
import numbers
import operator
import re
import types
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np

from dasklinalg._api import modes
from dasklinalg._api.call import Policy, fits_size_limit, size_error, size_limit
from dasklinalg._api.common import ArrayLike, BackendName, OnError
from dasklinalg._api.inner_calls import is_traced
from dasklinalg._api.interception import Intercepted, is_intercepting
from dasklinalg._api.lazy.callers import is_dasks_probe
from dasklinalg._api.plain_loop.callbacks import can_call_back, traced_with_loops
from dasklinalg._api.plain_loop.eager import run_plain_loop
from dasklinalg._api.plain_loop.inner import traced_inner_loop
from dasklinalg._api.plain_loop.selections import unselected
from dasklinalg._api.plain_loop.steps import step_in_loop
from dasklinalg._api.user_function import UserFunction
from dasklinalg._api.vectorized_call import VectorizedCall
from dasklinalg._common.dtypes import check_dtype
from dasklinalg._common.parcels import Portable
from dasklinalg._frontend.tracers.trace import active_trace
from dasklinalg._inputs.forms import as_array
from dasklinalg._inputs.labels import check_named_places, check_pairing
from dasklinalg._inputs.units import check_arithmetic, collecting_units
from dasklinalg._ir.operations import Field
from dasklinalg._ir.shapes import Operand, measure
from dasklinalg._runtime import BlockTask
from dasklinalg._runtime.executable import MOST_KEPT_BYTES
from dasklinalg._runtime.plain_loop.iterations import is_in_a_loop

MAX_ITERATIONS = 10_000

_CORE = r"\(([^()]*)\)"
_SIDE = rf"\s*{_CORE}\s*(?:,\s*{_CORE}\s*)*"
_SIGNATURE = re.compile(f"(?P<inputs>{_SIDE})->(?P<outputs>{_SIDE})")


def vectorize(
    pyfunc: Callable[..., Any] | None = None,
    *,
    signature: str,
    max_iterations: int = MAX_ITERATIONS,
) -> Any:
    """Make a function for one item, with its loops and branches, one kernel for whole stacks.

    It means what ``numpy.vectorize`` means with that signature, and is a decorator or a call.

    Parameters
    ----------
    pyfunc : callable
        It runs at the call, on tracers that have a shape and a dtype but no values, and what it
        closes over is read then. If it returns a named tuple, a dataclass, a dictionary or a result
        of SciPy's, the results have those names. It may be a method.
    signature : str
        The core axes of the operands and outputs, as in ``"(m,n),(m)->(n),()"``. A number is a
        length. An output axis that no operand has takes its length from the function.
    max_iterations : int, default 10000
        The most iterations of each ``while``, and of each ``range`` that depends on data. An item
        that needs more fails. It does not bound ``backend="python"``.

    Returns
    -------
    callable
        It takes the operands by position, with batch axes that broadcast, and the keywords
        ``on_error``, ``return_info``, ``backend`` and ``where``. Other keywords go to ``pyfunc``.

        ``where`` is a boolean mask that broadcasts with the batch. Outside it, results are those of
        missing data, and nothing fails. ``backend="python"`` runs any function as a plain loop, in
        which an exception fails only its item. Inside another vectorized function, it does so for
        that call alone, and the rest is still compiled.

    Notes
    -----
    The function may branch, loop, assign and index by its data, catch exceptions, and call much of
    NumPy, `math` and SciPy. The manual's reference lists all that. Anything else raises
    `TypeError` at the call.

    NaN flows as in NumPy. An exception, or a linear algebra step that fails, makes its whole item
    fail. Failed outputs are NaN, -1 or false. Arithmetic on integers is in int64.

    Examples
    --------
    >>> import numpy as np, dasklinalg as dl
    >>> @dl.vectorize(signature="(n,n),(n)->()")
    ... def mahalanobis(covariance, x):
    ...     return np.sqrt(x @ np.linalg.solve(covariance, x))
    >>> mahalanobis(np.diag([4.0, 1.0]), [[2.0, 0.0], [6.0, 4.0]]).compute()
    array([1., 5.])
    """
    return Vectorized.decorating(pyfunc, signature, max_iterations)


class Vectorized(Portable):
    _IS_EAGER = False
    #: Whether it takes ``backend="python"``.
    _MAY_LOOP = True
    #: What the name of an axis must match, once the spaces around it are gone.
    _AXIS = r"\w+"

    @classmethod
    def decorating(
        cls, pyfunc: Callable[..., Any] | None, signature: str, max_iterations: int, **options: Any
    ) -> Any:
        inputs, outputs = cls._parsed(signature)
        if isinstance(max_iterations, bool) or not isinstance(max_iterations, numbers.Integral):
            raise TypeError(f"vectorize: max_iterations must be an integer, not {max_iterations!r}")
        if not 1 <= max_iterations < 2**63:
            raise ValueError(
                f"vectorize: max_iterations must be positive and fit int64, but is {max_iterations}"
            )
        decorator = functools.partial(
            cls, inputs=inputs, outputs=outputs, max_iterations=int(max_iterations), **options
        )
        return decorator if pyfunc is None else decorator(pyfunc)

    @classmethod
    def _parsed(cls, signature: str) -> list[list[tuple[str, ...]]]:
        """The axes of each operand, and those of each output."""
        if match := _SIGNATURE.fullmatch(signature):
            sides = [
                [
                    tuple(axis.strip() for axis in core.split(",")) if core.strip() else ()
                    for core in re.findall(_CORE, side)
                ]
                for side in match.group("inputs", "outputs")
            ]
            if all(re.fullmatch(cls._AXIS, a) for side in sides for axes in side for a in axes):
                return sides
        raise ValueError(f"vectorize: the signature {signature!r} is not like '(m,n),(m)->(n),()'")

    def __init__(
        self,
        pyfunc: Callable[..., Any],
        inputs: Sequence[tuple[str, ...]],
        outputs: Sequence[tuple[str, ...]],
        max_iterations: int,
    ) -> None:
        if not (callable(pyfunc) or isinstance(pyfunc, classmethod)):
            raise TypeError(f"vectorize: pyfunc must be a function, not {type(pyfunc).__name__}")
        functools.update_wrapper(self, pyfunc, updated=())
        named = getattr(pyfunc, "func", pyfunc)
        self.__name__ = getattr(named, "__name__", type(named).__name__).strip("<>")
        self._function = UserFunction(pyfunc, self.__name__, outputs, max_iterations)
        self._inputs, self._outputs = inputs, outputs
        self._operand_names = [f"operand {number + 1}" for number in range(len(inputs))]

    @property
    def signature(self) -> str:
        sides = self._inputs, self._outputs
        return "->".join(",".join(f"({','.join(axes)})" for axes in side) for side in sides)

    def __repr__(self) -> str:
        return f"<vectorized function {self.__name__}>"

    def traced_parts(self) -> tuple[Any, ...]:
        """What a function that calls this one depends on."""
        return *self._function.traced_parts(), list(self._inputs)

    def __get__(self, instance: Any, owner: type | None = None) -> Self:
        pyfunc = self._function.pyfunc
        if not isinstance(pyfunc, types.FunctionType | classmethod | staticmethod):
            return self
        bound = pyfunc.__get__(instance, owner)
        return self if bound is pyfunc else self._of(bound)

    def _of(self, pyfunc: Callable[..., Any]) -> Self:
        other = copy.copy(self)
        other.__wrapped__ = pyfunc  # type: ignore[attr-defined]
        other._function = replace(self._function, pyfunc=pyfunc)
        return other

    def __call__(
        self,
        /,
        *operands: Any,
        where: ArrayLike = None,
        on_error: OnError = "raise",
        return_info: bool = False,
        backend: BackendName | Literal["python"] = None,
        **keywords: Any,
    ) -> Any:
        function, pyfunc = self, self._function.pyfunc
        if len(operands) == len(self._inputs) + 1 and _is_method(pyfunc):
            # As in Class.method(instance, x), which is also how classmethod calls from Python 3.13.
            function, operands = self._of(types.MethodType(pyfunc, operands[0])), operands[1:]
        if len(operands) != len(self._inputs):
            count = len(self._inputs)
            advice = " Pass a setting that all items share as a keyword." * (len(operands) > count)
            raise TypeError(
                f"{self.__name__} takes {count} operand{'s' * (count != 1)} by position, as its "
                f"signature says, but got {len(operands)}.{advice}"
            )
        return function._call(operands, where, keywords, Policy(on_error, return_info, backend))

    def _call(
        self, values: Sequence[Any], where: Any, keywords: Mapping[str, Any], policy: Policy
    ) -> Any:
        return self._call_on_arrays(values, where, keywords, policy)

    def _call_on_arrays(
        self,
        values: Sequence[Any],
        where: Any,
        keywords: Mapping[str, Any],
        policy: Policy,
        lazy_task: Callable[[VectorizedCall, Sequence[Any]], BlockTask] | None = None,
    ) -> Any:
        name, is_step = self.__name__, is_in_a_loop()
        # The configuration is for the outermost call, and makes no callback of an inner one.
        calls_back = policy.backend == "python" and active_trace() is not None and can_call_back()
        if self._MAY_LOOP and is_step and policy.backend is None:
            policy = policy._replace(backend="python")
        policy = policy.checked(name, is_vectorized=self._MAY_LOOP)
        is_plain = not (is_step or is_intercepting()) and where is None
        key = self._repeat_key(values, keywords, policy) if is_plain else None
        if key and (found := modes.run_again(key, values)) is not None:
            return found
        if calls_back:
            (*values, where), extents = unselected(name, [*values, where], [*self._inputs, ()])
        with collecting_units() as units:
            operands, mask, sizes = self._checked_operands(values, where)
        is_eager = self._IS_EAGER or is_step
        call = VectorizedCall(self._function, operands, mask, sizes, keywords, policy, is_eager)
        if is_intercepting():
            raise Intercepted(call, units)
        if calls_back:
            return traced_inner_loop(call, extents)
        if is_traced(call.every_operand, is_eager):
            return call.inlined()
        if not is_eager:
            task = lazy_task(call, units) if lazy_task else task_of(call, units)[0]
            return modes.run_lazily(task, call.every_operand)
        modes.check_in_memory(name, call.every_operand)
        if policy.backend == "python":
            check_arithmetic(name, units)
            return run_plain_loop(call)

        def run_eagerly(call: VectorizedCall) -> Any:
            (task, is_kept), arrays = task_of(call, units), call.arrays
            if key and is_kept and all(map(operator.is_, arrays, values)):
                return modes.run_eagerly(task, arrays, key)
            return modes.run_eagerly(task, arrays)

        if is_step:
            return step_in_loop(lambda own: run_eagerly(replace(call, policy=own)), policy)
        return run_eagerly(call)

    def _repeat_key(
        self, values: Sequence[Any], keywords: Mapping[str, Any], policy: Policy
    ) -> Hashable | None:
        """For an eager call on a few items in plain arrays, which is mostly checks."""
        if not self._IS_EAGER or policy.backend == "python":
            return None
        if any(type(x) is not np.ndarray or x.nbytes > MOST_KEPT_BYTES for x in values):
            return None
        cache_guards = self._function.cache_guards(keywords)
        forms = [(x.shape, x.dtype) for x in values]
        return cache_guards and (cache_guards, *self._inputs, policy, size_limit(), *forms)

    def _checked_operands(
        self, values: Sequence[Any], where: Any
    ) -> tuple[list[Operand], Operand | None, dict[str, int]]:
        name = self.__name__
        operands = [
            Operand(Field(key, ""), as_array(value), axes)
            for key, value, axes in zip(self._operand_names, values, self._inputs, strict=True)
        ]
        labelled = [
            (x.field.name, value, x.axes) for x, value in zip(operands, values, strict=True)
        ]
        mask = None
        if where is not None:
            mask = Operand(Field("where", ""), as_array(where), ())
            check_mask_dtype(name, mask.array.dtype)
            labelled.append(("where", where, ()))
        check_named_places(name, labelled)
        named = (axis for axes in (*self._inputs, *self._outputs) for axis in axes)
        sizes = {axis: int(axis) for axis in named if axis.isdecimal()}
        if self._IS_EAGER and sizes and is_dasks_probe():
            operands = [_at_fixed_lengths(one, sizes) for one in operands]
        for one in operands:
            check_dtype(name, one.field.name, "working", one.array.dtype)
            measure(name, one, operands, sizes)
        check_pairing(name, labelled)
        return operands, mask, sizes


class EagerVectorized(Vectorized):
    _IS_EAGER = True


def task_of(call: VectorizedCall, units: Sequence[Any] = ()) -> tuple[BlockTask, bool]:
    """What each block runs, and whether it serves again while the cache guards stay the same."""
    name, _ = call.function.name, call.batch  # Operands that do not broadcast come first.
    with collecting_units() as closed_over:
        traced = traced_with_loops(call)
    if not fits_size_limit(traced.program):
        raise size_error(name, traced.program)
    check_arithmetic(name, [*units, *closed_over])
    return call.task(traced), traced.is_kept


def check_mask_dtype(function: str, dtype: np.dtype[Any]) -> None:
    if dtype.kind != "b":
        raise TypeError(
            f"{function}: where has dtype {dtype}, but must be a boolean mask. Make one by a "
            "comparison, as in where=land == 1."
        )


def _is_method(pyfunc: Callable[..., Any]) -> bool:
    """Whether this is a function from the body of a class."""
    scopes = pyfunc.__qualname__.split(".") if isinstance(pyfunc, types.FunctionType) else []
    return len(scopes) > 1 and not scopes[-2].startswith("<")


def _at_fixed_lengths(probe: Operand, sizes: Mapping[str, int]) -> Operand:
    core = tuple(map(sizes.get, probe.axes, probe.core))
    return probe._replace(array=np.broadcast_to(probe.array, probe.batch + core))
