"""What the public functions share: three keywords, their documentation, and option checks."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypedDict, TypeVar, cast

from dasklinalg._api import meaning
from dasklinalg._api.call import Call, Policy
from dasklinalg._api.modes import carry_out
from dasklinalg._api.plain_loop.steps import operation_in_loop
from dasklinalg._inputs.forms import as_array
from dasklinalg._inputs.labels import labels_of
from dasklinalg._inputs.units import collecting_units
from dasklinalg._runtime.plain_loop.iterations import is_in_a_loop

#: A dask, NumPy, CuPy or stored array, a container of one, or nested lists of them.
ArrayLike = Any
OnError = Literal["raise", "nan"]
BackendName = Literal["auto", "cpu", "simd", "lapack", "cuda"] | None


class Keywords(TypedDict, total=False):
    """Those of a `Policy`, which every public function takes."""

    on_error: OnError
    return_info: bool
    backend: BackendName


_Function = TypeVar("_Function", bound=Callable[..., Any])
_Value = TypeVar("_Value")

_COMMON_KEYWORDS = """\
Other Parameters
----------------
on_error : {"raise", "nan"}
    With ``"raise"``, an item that fails raises `BatchError` when it is computed.
    With ``"nan"``, its results are NaN. NaN or Inf in the input is missing data, which
    gives NaN and is not a failure.
return_info : bool
    Return the named tuple ``(result, info)``. An item that fails then gives NaN and does not
    raise. ``info`` holds an int32 code for each item: 0 for success, -1 for missing data,
    and a positive number that the tuple's attribute ``causes`` explains.
backend : {"auto", "cpu", "simd", "lapack", "cuda"}, optional
    The default is dask's configuration key ``dasklinalg.backend``, or else ``"auto"``.
    If you name a back end that cannot run the call, the call raises
    `BackendError` when it is computed.

"""


#: The eager twin of each public function, by name.
EAGER_FUNCTIONS: dict[str, Callable[..., Any]] = {}


def public(describe: _Function) -> _Function:
    """Make the lazy and the eager function of one that returns the `Call` for its arguments."""
    name = describe.__name__

    def in_mode(is_eager: bool) -> Any:
        @functools.wraps(describe)
        def function(*args: Any, **kwargs: Any) -> Any:
            check_keywords(function, kwargs)
            with collecting_units() as units:
                call = describe(*args, **kwargs)
            if units or any(map(labels_of, (*args, *kwargs.values()))):
                arguments = meaning.named_arguments(function, args, kwargs)
                meaning.check_labels(name, call, arguments)
                meaning.check_units(name, arguments if units else {})
            return result_of_call(name, call, is_eager)

        return function

    return cast(_Function, twins(in_mode))


def result_of_call(function: str, call: Call, is_eager: bool = False) -> Any:
    if is_in_a_loop():
        return operation_in_loop(function, call)
    return carry_out(function, call, is_eager)


def twins(in_mode: Callable[[bool], Any]) -> Any:
    """The lazy function, of ``in_mode(is_eager)``. The eager one is filed under its name."""
    lazy, eager = in_mode(False), in_mode(True)
    eager.__module__ = "dasklinalg.eager"
    lazy.__signature__ = eager.__signature__ = _with_keywords(inspect.signature(lazy))
    if lazy.__doc__:
        text = inspect.cleandoc(lazy.__doc__)
        section = "Notes\n-----" if "Notes\n-----" in text else "Examples\n--------"
        lazy.__doc__ = text.replace(section, _COMMON_KEYWORDS + section)
        manual = lazy.__doc__.partition("\nExamples\n")[0]
        eager.__doc__ = manual.replace("dask array", "array").replace(" when it is computed", "")
    EAGER_FUNCTIONS[lazy.__name__] = eager
    return lazy


def _with_keywords(signature: inspect.Signature) -> inspect.Signature:
    """Users see the `Keywords` one by one, with their defaults."""
    *own, last = signature.parameters.values()
    keywords = [
        inspect.Parameter(name, last.KEYWORD_ONLY, default=default)
        for name, default in Policy._field_defaults.items()
    ]
    return signature.replace(parameters=own + keywords) if last.name == "keywords" else signature


def check_keywords(function: Any, keywords: Mapping[str, Any]) -> None:
    for name in keywords:
        if name not in function.__signature__.parameters:
            raise TypeError(f"{function.__name__}() got an unexpected keyword argument {name!r}")


def given(**operands: Any) -> dict[str, Any]:
    """Those of the optional operands that are not None."""
    return {name: value for name, value in operands.items() if value is not None}


def as_matrices(**operands: Any) -> dict[str, Any]:
    """Those that are given, with a number or a vector as one row, as SciPy's equations take it."""
    arrays = {name: as_array(value) for name, value in given(**operands).items()}
    return {name: x if x.ndim > 1 else x.reshape(1, -1) for name, x in arrays.items()}


def look_up(function: str, name: str, value: Any, choices: Mapping[Any, _Value]) -> _Value:
    """What an option stands for."""
    try:
        return choices[value]
    except (KeyError, TypeError):
        listed = ", ".join(map(repr, choices))
        raise ValueError(f"{function}: {name} must be one of {listed}, not {value!r}") from None


def pair(function: str, form: str, value: Any) -> tuple[Any, Any]:
    """The two parts of a factorization that comes as one argument."""
    # A stack of two matrices would unpack too, into nonsense.
    if not isinstance(value, tuple | list) or len(value) != 2:
        raise TypeError(f"{function}: the first argument must be the pair {form}")
    return value[0], value[1]
