"""What code that is not rewritten does to its arguments, as ``heappush`` does to a list.

They are compared before and after. A change is taken back and made again as the user's own
statement would make it, for the items that are here alone.
"""

from __future__ import annotations

import array
import contextlib
import io
import operator
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from dasklinalg._common.authors import Author, author_of_module
from dasklinalg._frontend.python.control.reach import reachable
from dasklinalg._frontend.python.merging.boxes import is_object
from dasklinalg._frontend.python.merging.places import UNBOUND, Attribute, DictItems, ListItems
from dasklinalg._frontend.python.objects.items import to_write
from dasklinalg._frontend.python.state.function_trace import the_effects, the_paths
from dasklinalg._frontend.tracers.aliasing import owners
from dasklinalg._frontend.tracers.provenance import birth_of, is_outer
from dasklinalg._frontend.tracers.trace import the_trace


def _contents(x: Any) -> Any:
    """None for a thing that cannot change, or whose changes are its library's own affair."""
    if isinstance(x, np.ndarray):
        return x.copy() if type(x) is np.ndarray and x.flags.writeable else None
    if isinstance(x, list | set | deque):
        return list(x)
    if isinstance(x, dict):
        return dict(x)
    if isinstance(x, bytearray | array.array):
        return bytes(x)
    if isinstance(x, io.StringIO | io.BytesIO):
        return None if x.closed else (x.getvalue(), x.tell())
    author = author_of_module(type(x).__module__)
    if author is Author.OURS or not is_object(x):
        return None
    return None if is_outer(x) and author is not Author.USER else dict(vars(x))


def _are_same(old: Any, new: Any) -> bool:
    if isinstance(old, np.ndarray):
        return old.tobytes() == new.tobytes()
    if isinstance(old, dict):
        return _are_same([*old, *old.values()], [*new, *new.values()])
    if isinstance(old, list):
        return len(old) == len(new) and all(map(operator.is_, old, new))
    return bool(old == new)


def _change_again(x: Any, old: Any, new: Any) -> None:
    if isinstance(x, np.ndarray):
        x[...] = old
        to_write(x)[...] = new
    elif isinstance(x, list | dict):
        kind = ListItems if isinstance(x, list) else DictItems
        kind(x).set(old)
        the_paths().watch_items(x)
        kind(x).set(new)
    elif isinstance(old, dict) and author_of_module(type(x).__module__) is Author.USER:
        for name in old | new:
            if (before := old.get(name, UNBOUND)) is not (after := new.get(name, UNBOUND)):
                Attribute(x, name).set(before)
                the_paths().watch(Attribute, x, name).set(after)
    # A library's object that only fills in what it lacked is keeping a cache.
    elif not isinstance(old, dict) or any(
        held is not None and held is not new.get(name) for name, held in old.items()
    ):
        the_effects().use_up(x)


@contextlib.contextmanager
def following_changes(things: Iterable[Any], with_outer: bool = True) -> Iterator[None]:
    """Without ``with_outer``, the tables from outside the function are spared a copy."""
    paths, trace = the_paths(), the_trace()
    found = (x for x in reachable(things) if with_outer or not is_outer(x))
    before = [(x, old) for x in found if (old := _contents(x)) is not None]
    for x, old in before:
        # An object's attributes are reached as a dictionary too, which is as old as it is.
        if type(old) is dict and not isinstance(x, dict) and (birth := birth_of(x)):
            trace.births.setdefault(id(vars(x)), birth._replace(anchor=vars(x)))
    changes, watch_count = len(trace.changes), paths.watch_count
    yield
    # Rewritten code that was called back has made its changes in the proper way.
    followed = {key for x, _ in trace.changes[changes:] for key in owners(x)}
    followed |= paths.changed if paths.watch_count > watch_count else set()
    for x, old in before:
        new = _contents(x) if followed.isdisjoint(owners(x)) else None
        if new is not None and not _are_same(old, new):
            _change_again(x, old, new)
