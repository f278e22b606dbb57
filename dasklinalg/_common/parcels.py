"""How our objects travel in a graph, to processes that may have another release or none.

A worker dies of a task that it cannot unpickle, and private names differ between releases. So the
pickle of a `Portable` names nothing but `eval`, and brings along the code that receives it.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable
from typing import Any

import cloudpickle
from dask.base import tokenize
from dask.utils import funcname

from dasklinalg._common.version import VERSION

#: Makes an empty instance, to which pickle then gives its state.
_ARRIVAL = """
found = "no dasklinalg"
try:
    import dasklinalg, pkgutil
    found = "dasklinalg " + dasklinalg.__version__
    if dasklinalg.__version__ != order["version"]:
        raise ImportError
    arrived = object.__new__(pkgutil.resolve_name(order["kind"]))
except Exception as error:
    cause = f", which cannot load it ({error})" if str(error) else ""
    exec(order["stranger"])
"""

#: Stands in for that instance. A scheduler passes it on unharmed, and a worker fails the task.
_STRANGER = """
class Stranger:
    state = None

    def __setstate__(self, state):
        self.state = state

    def __reduce__(self):
        return eval, (order["expression"], {"order": order}), self.state

    def __call__(self, *arguments, **keywords):
        raise RuntimeError(
            f"This task was made by dasklinalg {order['version']}, but the worker has "
            f"{found}{cause}. Install the same release on the client and on every worker."
        )

    __getitem__ = __call__

arrived = Stranger()
"""

_EXPRESSION = "exec(order['arrival']) or arrived"


class Portable:
    """A class whose instances lie in graphs. Their state may hold nothing else of ours that is
    private, unless that is portable too."""

    def __reduce__(self) -> tuple[Any, ...]:
        order = {
            "version": VERSION,
            "kind": f"{type(self).__module__}:{type(self).__qualname__}",
            "expression": _EXPRESSION,
            "arrival": _ARRIVAL,
            "stranger": _STRANGER,
        }
        return eval, (_EXPRESSION, {"order": order}), self.__getstate__()

    def __copy__(self) -> Any:
        """Without the detour that `copy` would take through `__reduce__`."""
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other


class Parcel(Portable):
    """A function for a task, which may hold anything. Only the task that calls it unpickles it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.__name__ = funcname(function)
        self._function: Callable[..., Any] | None = function
        self._text = b""
        self._token = ""

    def __call__(self, *arguments: Any) -> Any:
        if self._function is None:
            self._function = pickle.loads(self._text)
        return self._function(*arguments)

    def __repr__(self) -> str:
        return f"<parcel of {self.__name__}>"

    def __dask_tokenize__(self) -> str:
        self._token = self._token or tokenize(self._function)
        return self._token

    def __getstate__(self) -> dict[str, Any]:
        self._text = self._text or cloudpickle.dumps(self._function)
        return {**vars(self), "_function": None, "_token": self.__dask_tokenize__()}
