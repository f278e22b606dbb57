"""A function for one matrix, made into a function of stacks."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from dasklinalg._api import modes
from dasklinalg._api.call import Policy, fits_size_limit, size_error
from dasklinalg._api.common import BackendName, OnError
from dasklinalg._api.inner_calls import is_recorded
from dasklinalg._api.user_function import UserFunction
from dasklinalg._dask.callers import is_dasks_probe
from dasklinalg._dtypes import check_dtype
from dasklinalg._inputs.forms import as_array
from dasklinalg._inputs.labels import check_pairing
from dasklinalg._inputs.units import check_arithmetic, collecting_units
from dasklinalg._language.operations import Field
from dasklinalg._language.shapes import Operand, batch_shape, measure
from dasklinalg._run import BlockTask

_CORE = r"\((?:\w+(?:,\w+)*)?\)"
_SIGNATURE = re.compile(f"({_CORE}(?:,{_CORE})*)->({_CORE}(?:,{_CORE})*)")


def vectorize(pyfunc: Callable[..., Any] | None = None, *, signature: str) -> Any:
    """Make a function for one matrix, written in NumPy, into one kernel for whole stacks.

    It means what ``numpy.vectorize`` means with that signature, and is a decorator or a call.

    Parameters
    ----------
    pyfunc : callable
        It runs once per call, on stand-ins that have a shape and a dtype but no values. Python's
        loops unroll, and what it closes over is read then.
    signature : str
        The core axes of the operands and outputs, as in ``"(m,n),(m)->(n),()"``. A number is a
        length. An output axis that no operand has takes its length from the function.

    Returns
    -------
    callable
        It takes the operands by position, with batch axes that broadcast, and the keywords
        ``on_error``, ``return_info`` and ``backend``. Other keywords go to ``pyfunc``. Integer
        operands become float64.

    Notes
    -----
    The function may use these, as functions, operators, methods and attributes. All else raises
    `TypeError` at the call: write ``np.where`` for ``if``, and ``np.stack`` for ``np.array`` and
    for item assignment.

    linear algebra
        Every function of dasklinalg, ``np.linalg.*`` as its namesake here, ``np.linalg.norm``,
        ``multi_dot``, and other vectorized functions.
    elementwise
        Arithmetic, comparisons, logic, where, maximum, minimum, clip, abs, sign, floor, sqrt,
        square, hypot, exp, expm1, log, log1p, log2, log10, sin, cos, tan, tanh, arcsin, arccos,
        arctan, arctan2, real, imag, conj, angle, isnan, isfinite, astype.
    along axes
        sum, mean, var, std, prod, max, min, any, all, argmax, argmin, nansum, nanmean, cumsum,
        sort.
    products
        ``@``, dot, vecdot, outer, cross, einsum, trace.
    shape
        len, iteration, indexing by constants, T, mT, swapaxes, transpose, reshape, ravel, stack,
        concatenate, broadcast_to, diag, diagonal, tril, triu, zeros_like, ones_like.

    NaN flows as in NumPy. A linear algebra step that fails makes its whole matrix fail, unless it
    has its own ``on_error="nan"`` or ``return_info=True``. Failed outputs are NaN, -1 or false.

    Examples
    --------
    >>> import numpy as np, dasklinalg as dl
    >>> @dl.vectorize(signature="(n,n),(n)->()")
    ... def mahalanobis(covariance, x):
    ...     return np.sqrt(x @ np.linalg.solve(covariance, x))
    >>> mahalanobis(np.diag([4.0, 1.0]), [[2.0, 0.0], [6.0, 4.0]]).compute()
    array([1., 5.])
    """
    return decorating(pyfunc, signature, is_eager=False)


def decorating(pyfunc: Callable[..., Any] | None, signature: str, is_eager: bool) -> Any:
    match = _SIGNATURE.fullmatch(re.sub(r"\s", "", signature))
    if not match:
        raise ValueError(f"vectorize: the signature {signature!r} is not like '(m,n),(m)->(n),()'")
    inputs, outputs = (
        [tuple(re.findall(r"\w+", core)) for core in re.findall(_CORE, side)]
        for side in match.groups()
    )
    decorator = functools.partial(Vectorized, inputs=inputs, outputs=outputs, is_eager=is_eager)
    return decorator if pyfunc is None else decorator(pyfunc)


class Vectorized:
    def __init__(
        self,
        pyfunc: Callable[..., Any],
        inputs: Sequence[tuple[str, ...]],
        outputs: Sequence[tuple[str, ...]],
        is_eager: bool,
    ) -> None:
        if not callable(pyfunc):
            raise TypeError(f"vectorize: pyfunc must be a function, not {type(pyfunc).__name__}")
        functools.update_wrapper(self, pyfunc, updated=())
        named = getattr(pyfunc, "func", pyfunc)
        self.__name__ = getattr(named, "__name__", type(named).__name__).strip("<>")
        self._function = UserFunction(pyfunc, self.__name__, outputs)
        self._inputs, self._outputs = inputs, outputs
        self._is_eager = is_eager

    def __repr__(self) -> str:
        return f"<vectorized function {self.__name__}>"

    def __call__(
        self,
        /,
        *operands: Any,
        on_error: OnError = "raise",
        return_info: bool = False,
        backend: BackendName = None,
        **keywords: Any,
    ) -> Any:
        policy = Policy(on_error, return_info, backend).checked(self.__name__)
        return self._call(operands, keywords, policy)

    def _call(self, values: Sequence[Any], keywords: Mapping[str, Any], policy: Policy) -> Any:
        with collecting_units() as units:
            operands, sizes = self._checked_operands(values)
            if is_recorded(operands, self._is_eager):
                return self._function.inlined(operands, sizes, keywords, policy)
            if self._is_eager:
                modes.check_in_memory(self.__name__, operands)
            task = self._task(operands, sizes, keywords, policy)
        check_arithmetic(self.__name__, units)
        if self._is_eager:
            return modes.run_eagerly(task, [operand.array for operand in operands])
        return modes.run_lazily(task, operands)

    def _checked_operands(self, values: Sequence[Any]) -> tuple[list[Operand], dict[str, int]]:
        name = self.__name__
        if len(values) != len(self._inputs):
            raise TypeError(
                f"{name} takes {len(self._inputs)} operands by position, as its signature says, "
                f"but got {len(values)}"
            )
        operands = [
            Operand(Field(f"operand {number}", ""), as_array(value), axes)
            for number, (value, axes) in enumerate(zip(values, self._inputs, strict=True), 1)
        ]
        named = (axis for axes in (*self._inputs, *self._outputs) for axis in axes)
        sizes = {axis: int(axis) for axis in named if axis.isdecimal()}
        if self._is_eager and sizes and is_dasks_probe():
            operands = [_at_fixed_lengths(one, sizes) for one in operands]
        for one in operands:
            check_dtype(name, one.field.name, "working", one.array.dtype)
            measure(name, one, operands, sizes)
        pairs = zip(operands, values, strict=True)
        check_pairing(name, [(one.field.name, value, one.axes) for one, value in pairs])
        return operands, sizes

    def _task(
        self,
        operands: Sequence[Operand],
        sizes: dict[str, int],
        keywords: Mapping[str, Any],
        policy: Policy,
    ) -> BlockTask:
        name, batch = self.__name__, batch_shape(self.__name__, operands)
        program, layouts, failures = self._function.traced(operands, sizes, keywords, policy)
        if not fits_size_limit(program):
            raise size_error(name, program)
        return BlockTask.of(name, program, operands, batch, layouts, failures, policy)


def _at_fixed_lengths(probe: Operand, sizes: Mapping[str, int]) -> Operand:
    core = tuple(map(sizes.get, probe.axes, probe.core))
    return probe._replace(array=np.broadcast_to(probe.array, probe.batch + core))
