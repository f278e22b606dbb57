"""What the public functions share: three keywords, their documentation, and option checks."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeVar

from dasklinalg._api.results import packed
from dasklinalg._graph import Policy, apply, warning_of_losses

#: A dask, NumPy, CuPy or stored array, a container of one, or nested lists of them.
ArrayLike = Any
OnError = Literal["raise", "nan"]
BackendName = Literal["auto", "cpu", "simd", "lapack", "cuda"] | None

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Value = TypeVar("_Value")

_COMMON_KEYWORDS = """\
Other Parameters
----------------
on_error : {"raise", "nan"}
    Whether a matrix that fails raises `BatchError` when it is computed, or gives NaN.
    NaN or Inf in the part of a matrix that is read is missing data, and gives NaN either way.
return_info : bool
    Return the named tuple ``(result, info)``, and give NaN in place of raising. ``info`` is
    int32 with the batch shape: 0 if fine, -1 for non-finite input, and positive for the
    1-based place of a breakdown.
backend : {"auto", "cpu", "simd", "lapack", "cuda"}, optional
    The default is dask's configuration key ``dasklinalg.backend``, or else ``"auto"``.
    A forced back end that cannot serve the call raises `BackendError` when it is computed.

"""


def public(function: _Function) -> _Function:
    """Document the three common keywords, and warn of what is dropped from the operands."""
    if function.__doc__:
        text = inspect.cleandoc(function.__doc__)
        section = "Notes\n-----" if "Notes\n-----" in text else "Examples\n--------"
        function.__doc__ = text.replace(section, _COMMON_KEYWORDS + section)
    return warning_of_losses(function)


def run(
    function: str,
    operands: Mapping[str, Any],
    options: Mapping[str, Any],
    policy: Policy,
    **layout: Any,
) -> Any:
    """The lazy result of a call. See `apply` for ``layout``."""
    return packed(*apply(function, operands, options, policy, **layout))


def given(**operands: Any) -> dict[str, Any]:
    """Those of the optional operands that are not None."""
    return {name: value for name, value in operands.items() if value is not None}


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
