"""A key for all that a function can read besides its operands.

While it stays the same, the function need not be recorded again, which can take longer than a
small job. Only plain things are looked into. If anything else is in reach, there is no key.
"""

from __future__ import annotations

import dis
import functools
import hashlib
from collections.abc import Hashable
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from dasklinalg._authors import Author, author_of_module, is_users
from dasklinalg._language.values import VOCABULARY
from dasklinalg._python.places import UNBOUND, Variable
from dasklinalg._python.source import codes_in

#: Their functions give the same for the same arguments, but for those that have these names.
_PURE_LIBRARIES = {
    *("numpy", "scipy", "dasklinalg", "math", "cmath", "operator", "_operator", "functools"),
    *("itertools", "collections", "typing", "dataclasses", "copy", "builtins", "abc"),
}
_IMPURE = {
    *("open", "input", "print", "breakpoint", "globals", "vars", "getattr", "eval", "exec", "id"),
    *("__import__", "load", "loadtxt", "genfromtxt", "fromfile", "fromregex", "memmap", "io"),
    *("open_memmap", "datasets", "random", "save", "savez", "savetxt", "tofile", "datetime64"),
}
_ATOMS = (int, float, complex, bool, str, bytes, type(None), range, slice, np.generic, np.dtype)
_MOST_THINGS, _MOST_BYTES = 2000, 1 << 22


#: By identity, the things that have no state. The functions and modules of libraries join them as
#: they are met, so that they are judged only once.
_CONSTANTS: dict[int, Any] = {id(x): x for x in (None, ..., UNBOUND)}
_MOST_CONSTANTS = 4096


class _Opaque(Exception):
    """Something whose state cannot be seen."""


def key_of(*things: Any) -> Hashable | None:
    try:
        return _Walk().keys(things)
    except (_Opaque, RecursionError):
        return None


@functools.lru_cache(maxsize=1024)
def _names_in(code: CodeType) -> tuple[str, ...] | None:
    """None if the code may read or change the world."""
    names = dict.fromkeys(name for inner in codes_in(code) for name in inner.co_names)
    instructions = (x for inner in codes_in(code) for x in dis.get_instructions(inner))
    imported = {x.argval.partition(".")[0] for x in instructions if x.opname == "IMPORT_NAME"}
    return tuple(names) if _IMPURE.isdisjoint(names) and imported <= _PURE_LIBRARIES else None


def _is_generated(name: str, value: Any) -> bool:
    """Whether Python itself has put this in a class, as it does for a named tuple."""
    is_special = name.startswith("__") and not isinstance(value, FunctionType | classmethod)
    return (
        is_special
        or type(value).__name__ == "_tuplegetter"
        or name in ("_make", "_replace", "_asdict")
        or (name in ("__repr__", "__getnewargs__", "__annotate__", "__annotate_func__"))
    )


class _Walk:
    def __init__(self) -> None:
        #: The order in which things were met, which also tells which are the same object.
        self._met: dict[int, tuple[int, Any]] = {}
        self._names: dict[str, None] = {}
        self._modules: list[ModuleType] = []
        self._bytes_left = _MOST_BYTES

    def keys(self, things: Any) -> Hashable:
        found: list[Any] = [tuple(map(self._key, things))]
        # Any code may take any attribute that it names from any of the user's modules.
        done: set[tuple[int, str]] = set()
        while wanted := [
            (module, name)
            for module in self._modules
            for name in self._names
            if name in vars(module) and (id(module), name) not in done
        ]:
            done.update((id(module), name) for module, name in wanted)
            found += [(name, self._key(vars(module)[name])) for module, name in wanted]
        return tuple(found)

    def _key(self, x: Any) -> Any:
        if id(x) in _CONSTANTS:
            return id(x), ...
        if isinstance(x, _ATOMS):
            return (
                type(x),
                x.tobytes() if isinstance(x, np.generic) else repr(x),
                getattr(x, "dtype", None),
            )
        if id(x) in self._met:
            return self._met[id(x)][0]
        if len(self._met) > _MOST_THINGS:
            raise _Opaque
        self._met[id(x)] = len(self._met), x
        contents = self._contents(x)
        if id(x) in _CONSTANTS:  # Its key must be the same the first time.
            del self._met[id(x)]
            return self._key(x)
        return type(x), contents

    def _each(self, things: Any) -> Hashable:
        if len(things) > _MOST_THINGS:
            raise _Opaque
        return tuple(map(self._key, things))

    def _contents(self, x: Any) -> Hashable:
        if type(x) is np.ndarray and not x.dtype.hasobject:
            self._bytes_left -= x.nbytes
            if self._bytes_left < 0:
                raise _Opaque
            return x.shape, x.strides, x.dtype, hashlib.sha256(x.tobytes()).digest()
        if isinstance(x, FunctionType) and is_users(x.__code__.co_filename):
            return self._function(x)
        if type(x) is list or (isinstance(x, tuple) and not hasattr(x, "__dict__")):
            return self._key(type(x)), self._each(x)
        if type(x) is dict:
            return self._each(x), self._each(x.values())
        if isinstance(x, MethodType):
            return self._each((x.__self__, x.__func__))
        if isinstance(x, functools.partial):
            return self._each((x.func, x.args, x.keywords))
        if isinstance(x, staticmethod | classmethod | property):
            return self._key(x.fget if isinstance(x, property) else x.__func__)
        if hasattr(type(x), "recorded_parts"):
            return self._each(x.recorded_parts())
        return self._named(x)

    def _function(self, function: FunctionType) -> Hashable:
        if (names := _names_in(code := function.__code__)) is None:
            raise _Opaque
        self._names.update(dict.fromkeys(names))
        cells = [Variable(cell).original for cell in function.__closure__ or ()]
        used = {name: function.__globals__[name] for name in names if name in function.__globals__}
        defaults = function.__defaults__, function.__kwdefaults__, vars(function) or None
        return code, code.co_filename, *used, self._each([*cells, *used.values(), *defaults])

    def _named(self, x: Any) -> Hashable:
        """A module, a class, an instance, or a function of a library."""
        module = x.__name__ if isinstance(x, ModuleType) else getattr(x, "__module__", None)
        module = "numpy" if isinstance(x, np.ufunc) else module or ""
        if author_of_module(module) >= Author.PACKAGE:
            return self._users(x)
        is_routine = isinstance(x, ModuleType | type | FunctionType | np.ufunc | type(np.sum))
        is_routine |= isinstance(x, BuiltinFunctionType) and isinstance(
            x.__self__, ModuleType | None
        )
        path = {*module.split("."), getattr(x, "__name__", "")}
        is_pure = module.partition(".")[0] in _PURE_LIBRARIES and _IMPURE.isdisjoint(path)
        if not (is_pure and isinstance(x, Hashable) and (is_routine or x in VOCABULARY)):
            raise _Opaque
        # A closure of a library may hold a function of the user's.
        if getattr(x, "__closure__", None) and not module.startswith(("dasklinalg", "scipy")):
            raise _Opaque
        if len(_CONSTANTS) < _MOST_CONSTANTS:
            _CONSTANTS[id(x)] = x
        return x

    def _users(self, x: Any) -> Hashable:
        if isinstance(x, ModuleType):
            if "site-packages" in (getattr(x, "__file__", None) or "site-packages") or hasattr(
                x, "__getattr__"
            ):
                raise _Opaque
            self._modules.append(x)
            return x
        if isinstance(x, type):
            own = {name: value for name, value in vars(x).items() if not _is_generated(name, value)}
            return x, self._each([*x.__bases__, own])
        has_hidden_state = hasattr(type(x), "__slots__") or type(x).__new__ is not object.__new__
        if has_hidden_state or not hasattr(x, "__dict__"):
            raise _Opaque
        return self._each([type(x), vars(x)])
