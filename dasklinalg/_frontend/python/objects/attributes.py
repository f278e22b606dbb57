"""Reading and writing attributes, by Python's rules for properties and other descriptors."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from inspect import isroutine
from types import ModuleType
from typing import Any

import numpy as np

from dasklinalg._frontend.python.control.branches import either, for_each_option
from dasklinalg._frontend.python.control.special import call, followed, is_followed, special
from dasklinalg._frontend.python.merging.messages import Text, UnknownClass, chosen, is_chosen
from dasklinalg._frontend.python.merging.places import UNBOUND, Attribute, built_in, declared
from dasklinalg._frontend.python.merging.uncertain import may_be_missing, resolved
from dasklinalg._frontend.python.objects.classes import answer
from dasklinalg._frontend.python.objects.flags import Flags, set_flags
from dasklinalg._frontend.python.objects.items import current, taken_from, to_write
from dasklinalg._frontend.python.state.function_trace import the_effects, the_paths
from dasklinalg._frontend.tracers.aliasing import View
from dasklinalg._frontend.tracers.callbacks import UnknownError
from dasklinalg._frontend.tracers.constants import HasLabels
from dasklinalg._frontend.tracers.masked import mask_of
from dasklinalg._frontend.tracers.provenance import is_outer
from dasklinalg._frontend.tracers.status import fail_where
from dasklinalg._frontend.tracers.trace import modelled
from dasklinalg._frontend.tracers.unrewritten import is_in_solver
from dasklinalg._frontend.tracers.values import Array, refuse_unknown
from dasklinalg._inputs.forms import Tracer

#: Tracers have the first two in another sense, and the one for ``x.flat`` lacks the last.
_OUR_OWN = frozenset({"base", "data", "coords"})
_SPECIAL_METHODS = frozenset(
    {f"__{prefix}{name[2:]}" for name in vars(operator) for prefix in ("", "r") if name[:2] == "__"}
    - {"__doc__", "__call__"}
) | {"__round__", "__divmod__", "__rdivmod__", "__iter__", "__copy__", "__deepcopy__"}
_ABOUT_THE_ARRAY: dict[str, Callable[[Array], Any]] = {
    "flags": Flags,
    "setflags": lambda x: functools.partial(set_flags, x),
    "__array__": lambda x: followed(np.asarray, x),
    "__array_wrap__": lambda x: functools.partial(_wrapped_like, x),
    "__array_namespace__": lambda x: np.empty(0).__array_namespace__,
}


def attribute(holder: Any, name: str) -> Any:
    if type(holder) is ModuleType:
        found = getattr(holder, name)
        return found if isroutine(found) else taken_from(holder, found)
    if is_chosen(holder):
        return for_each_option(attribute, chosen(holder), name)
    if name == "__class__" and isinstance(holder, Tracer):
        return answer(type, holder)
    if isinstance(holder, Text | Flags):
        return getattr(holder, name)
    if isinstance(holder := resolved(holder), Tracer):
        return _of_data(holder, name)
    if isinstance(holder, UnknownError):
        return _of_unknown_error(holder, name)
    fallback = special(holder, "__getattr__")
    try:
        own = special(holder, "__getattribute__")
        return own(name) if own else declared_attribute(holder, name, bool(fallback))
    except AttributeError as error:
        if not (fallback and the_paths().is_modelled(error)):
            raise
    return fallback(name)


def _of_data(x: Any, name: str) -> Any:
    """Our own solvers, which are rewritten too, may use what the user's code must not see."""
    if not isinstance(x, HasLabels) and not is_in_solver():
        is_hidden = name in _OUR_OWN or (name[0] == "_" and name not in _SPECIAL_METHODS)
        has = (name in _OUR_OWN and isinstance(x, View)) or answer(
            lambda own: hasattr(own, name), x
        )
        if has is not True:
            fail_where(np.logical_not(has), AttributeError, f"there is no attribute {name!r}")
        if name in _ABOUT_THE_ARRAY and isinstance(x, Array):
            return _ABOUT_THE_ARRAY[name](x)
        if is_hidden:
            refuse_unknown(f"The attribute {name}")
    found = getattr(x, name)
    return found if isinstance(x, Array) else current(found)


def _wrapped_like(x: Array, array: Any, context: Any = None, return_scalar: Any = None) -> Any:
    if mask_of(x) is not None or x.is_scalar:
        refuse_unknown("The attribute __array_wrap__, of a masked array or a number,")
    return call(np.asarray, array)[()] if return_scalar else call(np.asarray, array)


def _of_unknown_error(error: UnknownError, name: str) -> Any:
    if name == "__class__":
        return UnknownClass(error)
    if name == "args":
        return error.args[0]
    is_known = name in ("add_note", "with_traceback", "__traceback__")
    return getattr(error, name) if is_known else error.__getattr__(name.strip("_"))


def _descriptor_of(holder: Any, name: str) -> tuple[Any, Any]:
    """What the class declares under that name, and the instance that it would be given."""
    if type(holder) is not super:
        return declared(type(holder), name), holder
    kinds: Any = holder.__self_class__.__mro__  # type: ignore[attr-defined]
    later = kinds[kinds.index(holder.__thisclass__) + 1 :]  # type: ignore[attr-defined]
    found = next((vars(kind)[name] for kind in later if name in vars(kind)), None)
    return found, holder.__self__  # type: ignore[attr-defined]


def declared_attribute(holder: Any, name: str, is_alone: bool = True) -> Any:
    """``object.__getattribute__``. Unless it ``is_alone``, a library's ``__getattr__`` follows."""
    descriptor, instance = _descriptor_of(holder, name)
    if isinstance(descriptor, property):
        if is_followed(descriptor.fget, instance):
            return followed(descriptor.fget)(instance)
    elif isinstance(descriptor, functools.cached_property):
        if not is_outer(instance) and is_followed(descriptor.func, instance):
            return _cached(descriptor.func, instance, name)
    elif descriptor is not None and (get := special(descriptor, "__get__", instance)):
        is_first = declared(type(descriptor), "__set__") is not None
        if is_first or name not in getattr(instance, "__dict__", ()):
            return get(instance, type(instance))
    read = built_in(type(holder), "__getattribute__") if is_alone else getattr
    try:
        found = read(holder, name)
    except AttributeError as error:
        raise modelled(error) from None
    if may_be_missing(found):
        fail_where(~found.is_present, AttributeError, f"an object has no attribute {name!r}")
        found = found.thing
    if name == "__dict__":
        the_paths().namespaces[id(found)] = holder, found
    return found if isroutine(found) else taken_from(holder, found)


def _cached(function: Any, instance: Any, name: str) -> Any:
    def computed() -> Any:
        value = followed(function)(instance)
        the_paths().watch(Attribute, instance, name).set(value)
        return value

    if may_be_missing(held := vars(instance).get(name, UNBOUND)):
        return either(held.is_present, lambda: current(held.thing), computed)
    return computed() if held is UNBOUND else current(held)


def own_setter(holder: Any, name: str, *value: Any) -> Callable[..., Any] | None:
    """The user's method that assigns this attribute, or that deletes it if there is no value."""
    if own := special(holder, "__setattr__" if value else "__delattr__", *value):
        return functools.partial(own, name)
    return _setter_of_descriptor(holder, name, *value)


def _setter_of_descriptor(holder: Any, name: str, *value: Any) -> Callable[..., Any] | None:
    descriptor = declared(type(holder), name)
    if isinstance(descriptor, property):
        function = descriptor.fset if value else descriptor.fdel
        return followed(function, holder) if is_followed(function, holder, *value) else None
    own = special(descriptor, "__set__" if value else "__delete__", holder, *value)
    return own and functools.partial(own, holder)


def set_declared(holder: Any, name: str, *value: Any) -> None:
    """``object.__setattr__``, or ``object.__delattr__`` if there is no value."""
    if own := _setter_of_descriptor(holder, name, *value):
        own(*value)
        return
    the_paths().watch(Attribute, holder, name)
    built_in(type(holder), "__setattr__" if value else "__delattr__")(holder, name, *value)


def set_attribute(holder: Any, name: str, *value: Any) -> None:
    """Without a value, it is deleted."""
    holder = current(resolved(holder))
    if isinstance(holder, np.ndarray):
        is_entries = name in ("flat", "real", "imag", "T")
        holder = to_write(holder, value)
        if not is_entries and isinstance(holder, np.ndarray):
            the_effects().use_up(holder)
    elif isinstance(holder, Tracer):
        if not isinstance(holder, Flags):
            _of_data(holder, name)
    elif own := own_setter(holder, name, *value):
        own(*value)
        return
    else:
        the_paths().watch(Attribute, holder, name)
    (setattr if value else delattr)(holder, name, *value)
