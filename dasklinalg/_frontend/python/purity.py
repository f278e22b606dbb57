"""Which things of the libraries are known to give the same for the same arguments."""

from __future__ import annotations

import functools
import inspect
import re
import sys
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import numpy as np

from dasklinalg._common.authors import Author, author_of_module
from dasklinalg._frontend.tracers.registry import implementation_of

_STANDARD = "math|cmath|_?operator|_?functools|itertools|_?collections|typing|dataclasses|copy|abc"
#: The modules that code may hold. What it takes from them is judged thing by thing.
_LIBRARIES = re.compile(rf"(numpy|scipy|bottleneck|dasklinalg|{_STANDARD})(\..+)?|numba")
#: By where a thing is defined, which is often not where it is exported.
_PURE_MODULES = re.compile(
    rf"""
    (dasklinalg|{_STANDARD})(\..+)?
    | numpy | numpy\.(linalg|fft|polynomial|ma|dtypes|exceptions|matrixlib)(\..+)?
    | numpy\._core\.(
        _multiarray_umath|multiarray|numeric|fromnumeric|numerictypes|function_base|shape_base
        |einsumfunc|getlimits|_asarray
    )
    | numpy\.lib\._(
        arraypad|arraysetops|function_base|histograms|index_tricks|nanfunctions|polynomial|scimath
        |shape_base|stride_tricks|twodim_base|type_check|ufunclike
    )_impl
    | scipy\.(
        constants|fft|integrate|interpolate|linalg|ndimage|optimize|signal|spatial|special
    )(\..+)?
    | scipy\.sparse\._(construct|coo|csc|csr|dia)
    | scipy\.stats\._(
        continuous_distns|discrete_distns|entropy|morestats|mstats_basic|stats_mstats_common
        |stats_py|variation|fit
    )
    """,
    re.VERBOSE,
)
#: Beside the classes.
_PURE_BUILTINS = {
    *("abs", "all", "any", "bin", "callable", "chr", "divmod", "format", "hasattr", "hex", "iter"),
    *("isinstance", "issubclass", "len", "max", "min", "next", "oct", "ord", "pow", "repr"),
    *("round", "setattr", "sorted", "sum"),
}
#: NumPy's classes and compiled functions all give ``numpy`` as their module.
_IMPURE_IN_NUMPY = {"fromfile", "memmap", "datetime64"}
#: In `scipy.stats` these only transform a random variable, and code that names them means NumPy's.
_NAMED_AS_IN_NUMPY = {"exp", "log", "abs"}
#: Of things that are pure otherwise, such as arrays, distributions and modules.
IMPURE_ATTRIBUTES = frozenset(
    ("tofile", "dump", "rvs", "random", "random_state", "__dict__", "__globals__")
)
_SEEDS = {"rng", "seed", "random_state"}


def is_library(module: str) -> bool:
    return bool(_LIBRARIES.fullmatch(module))


def is_prange(x: Any) -> bool:
    """Outside compiled code, it just gives a `range`."""
    return x is getattr(sys.modules.get("numba"), "prange", range)


def is_pure(x: Any) -> bool:
    """For a function or a class. Any other object may have a state, unless we model it."""
    if isinstance(x, np.ufunc):
        # Any other may call a function of the user's, as those of `np.frompyfunc` do.
        exporters = np, sys.modules.get("scipy.special", np)
        return any(x is own for module in exporters for own in vars(module).values())
    if is_prange(x) or implementation_of(x) is not None:
        return True
    is_routine = isinstance(x, type | FunctionType | BuiltinFunctionType | type(np.sum))
    # A closure may hold a function of the user's.
    is_closure = getattr(x, "__closure__", None) and not x.__module__.startswith(
        ("dasklinalg", "scipy")
    )
    return is_routine and not is_closure and _is_defined_as_pure(x)


@functools.lru_cache(maxsize=1024)
def offers_only_pure(module: ModuleType, attributes: tuple[str, ...]) -> bool:
    """Whether all is pure that these names lead to, from a library and through its modules."""
    modules = [module]
    for own in modules:
        if not is_library(own.__name__):
            return False
        offered = {*vars(own), *getattr(own, "__all__", ())}
        for x in (_taken_from(own, name) for name in attributes if name in offered):
            if isinstance(x, ModuleType):
                modules += [] if x in modules else [x]
            elif not (is_pure(x) or _is_defined_as_pure(x)):
                return False
    return True


def _taken_from(module: ModuleType, name: str) -> Any:
    """A package loads its submodule. A deprecated module would warn, and ask its package."""
    if name not in vars(module) and "__path__" not in vars(module):
        module = sys.modules[module.__package__ or module.__name__]
    return getattr(module, name, None)


def _is_defined_as_pure(x: Any) -> bool:
    if not isinstance(x, type):
        if not isinstance(getattr(x, "__self__", None), ModuleType | None):
            return False
        x = inspect.unwrap(x)
    module = getattr(x, "__module__", None) or type(x).__module__
    if isinstance(x, FunctionType):
        module, code = x.__globals__.get("__name__", ""), x.__code__
        if not _SEEDS.isdisjoint(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]):
            return False
    name = getattr(x, "__name__", None)
    if module == "builtins":
        return not isinstance(x, BuiltinFunctionType) or name in _PURE_BUILTINS
    if module.startswith("scipy.stats.") and name in _NAMED_AS_IN_NUMPY:
        return True
    is_listed = _PURE_MODULES.fullmatch(module) and name not in _IMPURE_IN_NUMPY
    return bool(is_listed) and author_of_module(module) <= Author.LIBRARY


def state_of_distribution(x: Any) -> tuple[Any, ...] | None:
    """All that tells one of SciPy's own distributions, frozen or not, from others."""
    if not type(x).__module__.startswith("scipy.stats."):
        return None
    family = getattr(x, "dist", x)
    is_listed = type(family).__module__.endswith(("._continuous_distns", "._discrete_distns"))
    if not is_listed or type(family).__name__ == "rv_histogram":
        return None
    settings = (getattr(family, name, None) for name in ("a", "b", "xtol", "badvalue"))
    return type(family), *settings, *(() if x is family else (x.args, x.kwds))
