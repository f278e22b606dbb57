"""A fit as a public function: a vectorized function of ours, with the usual codes."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from dasklinalg._api.call import Policy
from dasklinalg._api.common import check_keywords, twins
from dasklinalg._api.raise_statements import OwnFunction
from dasklinalg._api.vectorize import MAX_ITERATIONS, Vectorized
from dasklinalg._common.dtypes import check_dtype
from dasklinalg._frontend.tracers.constants import lifted
from dasklinalg._frontend.tracers.refusals import users_line
from dasklinalg._frontend.tracers.status import the_status
from dasklinalg._frontend.tracers.trace import active_trace
from dasklinalg._inputs.forms import as_array
from dasklinalg._inputs.units import check_arithmetic, collecting_units
from dasklinalg._ir.blame import Blame
from dasklinalg._runtime.plain_loop.iterations import note_code, with_code

_Function = TypeVar("_Function", bound=Callable[..., Any])

#: By the code: what SciPy would raise, and why.
Causes = Mapping[int, tuple[type[Exception], str]]


class Fit(NamedTuple):
    #: For one series. It takes the operands and the options by name.
    function: Callable[..., Any]
    #: With their core axes.
    operands: dict[str, tuple[Any, Sequence[str]]]
    options: dict[str, Any]
    outputs: Sequence[Sequence[str]]
    policy: Policy
    #: Of a fit that may run as Python, where no trace finds them.
    causes: Causes = {}  # noqa: RUF012


class _OneSeries(OwnFunction):
    def __init__(self, name: str, fit: Fit) -> None:
        self.__name__, self._line = name, str(users_line())
        self._function, self._names, self.options = fit.function, [*fit.operands], {**fit.options}
        self.blames = [_blame(code, cause) for code, (_, cause) in fit.causes.items()]

    def traced_parts(self) -> tuple[Any, ...]:
        """With the line of the call, which errors quote."""
        return self._function, self._names, self.options, self._line

    def __call__(self, *operands: Any) -> Any:
        with _knowing_about_nan():
            return self._function(**dict(zip(self._names, operands, strict=True)), **self.options)


@contextlib.contextmanager
def _knowing_about_nan() -> Iterator[None]:
    trace = active_trace()
    with trace.gaps.ignored() if trace else np.errstate(all="ignore"):
        yield


class _VectorizedFit(Vectorized):
    def __init__(self, name: str, fit: Fit, is_eager: bool) -> None:
        inputs = [tuple(axes) for _, axes in fit.operands.values()]
        super().__init__(
            _OneSeries(name, fit), inputs, list(map(tuple, fit.outputs)), MAX_ITERATIONS
        )
        self._IS_EAGER, self._operand_names = is_eager, list(fit.operands)
        self._MAY_LOOP = "f" in fit.options


def carried_out(name: str, fit: Fit, is_eager: bool) -> Any:
    operands = [x for x, _ in fit.operands.values()]
    return _VectorizedFit(name, fit, is_eager)._call(operands, None, {}, fit.policy)


def public_fit(describe: _Function) -> _Function:
    """Make the lazy and the eager function of one that returns the `Fit` for its arguments."""

    def in_mode(is_eager: bool) -> Any:
        @functools.wraps(describe)
        def function(*args: Any, **kwargs: Any) -> Any:
            check_keywords(function, kwargs)
            with collecting_units() as units:
                fit = describe(*args, **kwargs)
            check_arithmetic(describe.__name__, units)
            return carried_out(describe.__name__, fit, is_eager)

        return function

    return cast(_Function, twins(in_mode))


def real_array(function: str, name: str, value: Any) -> Any:
    if (array := as_array(value)).dtype.kind == "c":
        raise TypeError(
            f"{function}: {name} must be real. To fit complex numbers, join their parts."
        )
    check_dtype(function, name, "real", array.dtype)
    return array


def design_and_data(function: str, a: Any, b: Any) -> tuple[Any, Any]:
    a, b = real_array(function, "a", a), real_array(function, "b", b)
    if a.ndim < 2 or 0 in a.shape[-2:]:
        raise ValueError(
            f"{function}: a must be (..., m, n) and not empty, but has shape {a.shape}"
        )
    return a, b


def count_option(function: str, name: str, value: Any, default: int, least: int = 1) -> int:
    try:
        count = default if value is None else operator.index(value)
    except TypeError:
        raise TypeError(f"{function}: {name} must be an integer, not {value!r}") from None
    if not least <= count < 2**62:
        raise ValueError(
            f"{function}: {name} must be at least {least} and fit int64, but is {count}"
        )
    return count


def _blame(code: int, cause: str) -> Blame:
    return Blame("", cause, range(code, code + 1))


def report(code: Any, causes: Causes) -> None:
    """Give the series its info code, and raise as SciPy would if that is positive."""
    if active_trace() is not None:
        code, status = lifted(code, np.int32), the_status()
        for number, (error_class, cause) in causes.items():
            status.check(_blame(number, cause), np.where(code == number, code, 0), error_class)
        status.note(np.minimum(code, 0))
        return
    if code > 0:
        error_class, cause = causes[int(code)]
        raise with_code(error_class(cause), int(code))
    note_code(int(code))
