"""A key for all that a function can read besides its operands.

While it stays the same, the function need not be traced again, which can take longer than a
small job. Only plain things are looked into. If anything else is in reach, there is no key.
"""

from __future__ import annotations

import builtins
import dis
import functools
import hashlib
import importlib
import warnings
from collections.abc import Hashable
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._common.authors import Author, author_of, author_of_module, is_users
from dasklinalg._frontend.python.merging.places import UNBOUND, Variable
from dasklinalg._frontend.python.purity import (
    IMPURE_ATTRIBUTES,
    is_library,
    is_prange,
    is_pure,
    offers_only_pure,
    state_of_distribution,
)
from dasklinalg._frontend.python.rewriting.source import codes_in, numba_source

_ATOMS = (int, float, complex, bool, str, bytes, type(None), range, slice, np.generic, np.dtype)
_MOST_THINGS, _MOST_BYTES = 2000, 1 << 22


#: By identity, the things that have no state. The functions and modules of libraries join them as
#: they are met, so that they are judged only once.
_CONSTANTS: dict[int, Any] = {id(x): x for x in (None, ..., UNBOUND)}
_MOST_CONSTANTS = 4096
_GENERATED = {"_make", "_replace", "_asdict", "__replace__", "__repr__", "__getnewargs__"}
_GENERATED |= {"__annotate__", "__annotate_func__"}
_TAKE_ATTRIBUTES = "_ATTR", "_METHOD", "IMPORT_FROM"


class _Opaque(Exception):
    """Something whose state cannot be seen."""


def key_of(*things: Any) -> Hashable | None:
    try:
        return _Walk().keys(things)
    except (_Opaque, RecursionError):
        return None


class _Reach(NamedTuple):
    """What the text of a function names."""

    variables: tuple[str, ...]
    attributes: dict[str, None]
    imported: dict[ModuleType, None]
    has_handlers: bool


@functools.lru_cache(maxsize=1024)
def _reach_of(code: CodeType) -> _Reach | None:
    """None if the code may read or change the world."""
    instructions = [
        x
        for inner in codes_in(code)
        for x in dis.get_instructions(inner)
        if x.opname != "EXTENDED_ARG"
    ]
    variables: dict[str, None] = {}
    attributes: dict[str, None] = {}
    imported: list[str] = []
    for number, x in enumerate(instructions):
        if x.opname == "IMPORT_NAME":
            is_relative = instructions[number - 2].argval
            imported += ["."] if is_relative else [x.argval, x.argval.partition(".")[0]]
        elif x.opcode in dis.hasname:
            (attributes if x.opname.endswith(_TAKE_ATTRIBUTES) else variables)[x.argval] = None
    built_in = (getattr(builtins, name, None) for name in variables if not name.startswith("__"))
    if not (
        IMPURE_ATTRIBUTES.isdisjoint(attributes)
        and "__import__" not in variables
        and all(is_pure(x) for x in built_in if callable(x))
        and all(map(is_library, imported))
    ):
        return None
    try:
        modules = dict.fromkeys(map(importlib.import_module, imported))
    except ImportError:
        return None
    has_handlers = any(x.opname == "PUSH_EXC_INFO" for x in instructions)
    return _Reach(tuple(variables), attributes, modules, has_handlers)


def _is_generated(name: str, value: Any) -> bool:
    """Whether Python itself has put this in a class, as it does for a named tuple."""
    is_special = name.startswith("__") and not isinstance(value, FunctionType | classmethod)
    return is_special or name in _GENERATED or type(value).__name__ == "_tuplegetter"


class _Walk:
    def __init__(self) -> None:
        #: The order in which things were met, which also tells which are the same object.
        self._met: dict[int, tuple[int, Any]] = {}
        self._attributes: dict[str, None] = {}
        self._modules: list[ModuleType] = []
        self._libraries: dict[ModuleType, None] = {}
        self._has_handlers = False
        self._bytes_left = _MOST_BYTES

    def keys(self, things: Any) -> Hashable:
        found: list[Any] = [tuple(map(self._key, things))]
        # Any code may take any attribute that it names from any of the user's modules.
        done: set[tuple[int, str]] = set()
        while wanted := [
            (module, name)
            for module in self._modules
            for name in self._attributes
            if name in vars(module) and (id(module), name) not in done
        ]:
            done.update((id(module), name) for module, name in wanted)
            found += [(name, self._key(vars(module)[name])) for module, name in wanted]
        attributes = tuple(self._attributes)
        for library in self._libraries:
            if not offers_only_pure(library, attributes):
                raise _Opaque
        if self._has_handlers:
            # These decide whether a division by zero or a warning raises.
            found += *np.geterr().values(), *warnings.filters
        return tuple(found)

    def _key(self, x: Any) -> Any:
        if id(x) in _CONSTANTS:
            if isinstance(x, ModuleType):
                self._libraries[x] = None
            return id(x), ...
        if isinstance(x, _ATOMS):
            return type(x), (x.dtype, x.tobytes()) if isinstance(x, np.generic) else repr(x)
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
        if function := numba_source(x):
            # Its options never change, but to compile it freezes what it closes over.
            return x, len(getattr(x, "overloads", ())), self._key(function)
        if hasattr(type(x), "traced_parts"):
            return self._each(x.traced_parts())
        if state := state_of_distribution(x):
            return self._each(state)
        return self._named(x)

    def _function(self, function: FunctionType) -> Hashable:
        if (reach := _reach_of(code := function.__code__)) is None:
            raise _Opaque
        self._attributes |= reach.attributes
        self._libraries |= reach.imported
        self._has_handlers |= reach.has_handlers
        namespace = function.__globals__
        cells = [Variable(cell).original for cell in function.__closure__ or ()]
        used = {name: namespace[name] for name in reach.variables if name in namespace}
        defaults = function.__defaults__, function.__kwdefaults__, vars(function) or None
        return code, code.co_filename, *used, self._each([*cells, *used.values(), *defaults])

    def _named(self, x: Any) -> Hashable:
        """A module, a class, an instance, or a function of a library."""
        module = x.__name__ if isinstance(x, ModuleType) else getattr(x, "__module__", None)
        is_modelled = module == "numba" or str(module).partition(".")[0] == "bottleneck"
        if (
            not (isinstance(x, np.ufunc) or is_modelled or is_prange(x))
            and author_of_module(module) >= Author.PACKAGE
        ):
            return self._users(x)
        if isinstance(x, ModuleType):
            self._libraries[x] = None
        elif not is_pure(x):
            raise _Opaque
        if len(_CONSTANTS) < _MOST_CONSTANTS:
            _CONSTANTS[id(x)] = x
        return x

    def _users(self, x: Any) -> Hashable:
        if isinstance(x, ModuleType):
            file = vars(x).get("__file__")
            if not file or author_of(file) is not Author.USER or hasattr(x, "__getattr__"):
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
