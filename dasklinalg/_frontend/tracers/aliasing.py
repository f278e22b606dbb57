"""Arrays that share entries, and writing to them.

Steps never change, so a write gives the array that owns the entries a new step. A view reads from
that one whenever it is used. A write under an execution mask is masked, so paths can meet without a
merge.

Objects that are the same for some items, though we have made separate copies of them, form a
may-alias set. That does no harm until one is changed and another is used, which is refused.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.execution_masks import within
from dasklinalg._frontend.tracers.parts import Part
from dasklinalg._frontend.tracers.provenance import birth_of, is_outer, memory_owner
from dasklinalg._frontend.tracers.refusals import Aliased, Refusal
from dasklinalg._frontend.tracers.shadows import Shadow, shadow_in_use, shadow_of
from dasklinalg._frontend.tracers.trace import active_trace, refuse, the_trace
from dasklinalg._frontend.tracers.values import UNCERTAIN, Value, emit


class View(Value):
    """Its entries are a part of another array's, or are read-only if no part is given."""

    #: Whether it is known to be read-only in the plain loop too.
    is_read_only = False

    def __init__(self, base: Any, read: Callable[[], Value], part: Part | None = None) -> None:
        self.base, self._read, self._part = base, read, part
        self._base_shapes = [x.shape for x in self.bases]
        first = read()
        super().__init__(the_trace(), first.number, first.shape, first.dtype)
        self.is_scalar, self._read_at = False, self._trace.clock

    @property
    def number(self) -> int:
        self._check_trace()
        trace = self._trace
        if self._read_at != trace.clock or not trace.is_valid(self._number):
            self.check_bases()
            self._number, self._read_at = self._read().number, trace.clock
        return self._number

    def check_bases(self) -> None:
        if self._base_shapes != [x.shape for x in self.bases]:
            refuse("A view of an array whose shape has since been assigned", "Use reshape.")

    @property
    def bases(self) -> Sequence[Any]:
        return (self.base,)

    @property
    def is_part(self) -> bool:
        return self._part is not None

    def write(self, part: Part | None, values: Value, mask: Any) -> None:
        if self._part is None:
            raise ValueError("assignment destination is read-only")
        write(self.base, self._part if part is None else part.inside(self._part), values, mask)


class Recast(View):
    """A view whose entries are no part of its base: ``restore`` makes the base of them."""

    def __init__(self, base: Value, read: Callable[[], Value], restore: Callable[..., Any]) -> None:
        super().__init__(base, read)
        self._restore = restore

    def write(self, part: Part | None, values: Value, mask: Any) -> None:
        write(self.base, None, self._restore(_written(self, part, values, mask)), None)


class Either(View):
    """One of two arrays, as each item's path has decided."""

    def __init__(self, condition: Value, choices: Sequence[Any], read: Callable[[], Value]) -> None:
        self._condition, self._choices = condition, choices
        super().__init__(None, read)

    @property
    def bases(self) -> Sequence[Any]:
        return self._choices

    def write(self, part: Part | None, values: Value, mask: Any) -> None:
        for choice, own in zip(self._choices, (self._condition, ~self._condition), strict=True):
            converted = values.real if choice.dtype.kind != "c" else values
            write(choice, part, converted.astype(choice.dtype), own if mask is None else own & mask)


def view(base: Value, read: Callable[[], Value], part: Part | None) -> Any:
    """A number is never a view."""
    is_number = base.is_scalar or (part is not None and not part.shape)
    return read().copy() if is_number else View(base, read, part)


def is_writeable(x: Any) -> bool:
    """False also where that is not known."""
    if not isinstance(x, View):
        return isinstance(x, Value) or bool(x.flags.writeable)
    return (x._part is not None or type(x) is not View) and all(map(is_writeable, x.bases))


def strides_of(x: Any) -> list[int]:
    """Those that NumPy would have, in entries."""
    part = x._part if isinstance(x, View) else None
    if part is None:
        return [math.prod(x.shape[axis + 1 :]) for axis in range(x.ndim)]
    strides = [0] * x.ndim
    for reach, stride in zip(part.reaches, strides_of(x.base), strict=True):
        if reach.axis is not None:
            strides[reach.axis] += reach.step * stride
    return strides


class _WidenedTarget(Aliased):
    """As with a may-alias set, tracing anew with `Either` may help."""

    def __init__(self) -> None:
        Refusal.__init__(
            self,
            "Assignment to an array whose dtype depends on the data",
            "Give it one dtype from the start, as in np.array([0, 1], float).",
        )


def _written(x: Value, part: Part | None, values: Value, mask: Any) -> Any:
    if part is not None:
        return part.put_into(x, values, mask)
    return values if mask is None else emit("where", [mask, values, x], x.shape, x.dtype)


def write(
    target: Any, part: Part | None, values: Value, mask: Any = None, spoils: bool = True
) -> None:
    """Replace a part of the target, or all of it, for the items that are here.

    The values have the shape of the part and the dtype of the target. The mask broadcasts to them.
    """
    if not math.prod(values.shape):
        return
    if isinstance(target, np.ndarray):
        target = writable(target)
    values = values.copy()
    if isinstance(target, View):
        target.check_bases()
        target.write(part, values, mask)
        return
    trace = the_trace()
    if any(alias_set(target).keys() & owners(x).keys() for x in trace.locked.values()):
        refuse("Writing to entries that have been made read-only", "Take a copy first.")
    if is_widened(target):
        trace.stop(_WidenedTarget())
    is_masked = trace.execution_mask is not target.made_for
    with trace.for_all_items(is_masked):
        new = _written(
            target, part, values, within(trace.execution_mask, mask) if is_masked else mask
        )
    target.replace_entries(new.number)
    if spoils:
        spoil_aliases_of(target)


def current(x: Any) -> Any:
    """What stands for a NumPy array that data have been written to. Anything else is itself."""
    if type(x) is not np.ndarray or active_trace() is None:
        return x
    shadow = shadow_in_use(x)
    return x if shadow is None else _seen_in(shadow, x)


def _seen_in(shadow: Shadow, array: np.ndarray[Any, Any]) -> Value:
    if array is shadow.origin:
        return shadow
    if part := shadow.part_of(array):
        seen = View(shadow, lambda: part.taken_from(shadow), part)
    elif array.flags.c_contiguous and shadow.origin.flags.c_contiguous:
        start = shadow.offset_of(array)
        seen = shadow.ravel()[start : start + array.size].reshape(array.shape)
    else:
        refuse("A view of an array with strides like these", "Take a copy of it.")
    seen.origin = array
    return seen


def writable(array: np.ndarray[Any, Any]) -> Value:
    """What takes the writes to a NumPy array, from now on."""
    if not array.flags.writeable:
        raise ValueError("assignment destination is read-only")
    return _seen_in(shadow_of(array), array)


def owners(x: Any) -> dict[int, Any]:
    """What holds the entries of an array, by identity. Any other object holds its own."""
    found, seen, waiting = {}, set(), [x]
    while waiting:
        if id(x := waiting.pop()) in seen:
            continue
        seen.add(id(x))
        if isinstance(x, View):
            waiting += x.bases
            continue
        x = x.origin if isinstance(x, Value) and x.origin is not None else x
        owner = memory_owner(x) if isinstance(x, np.ndarray) else x
        found[id(owner)] = owner
    return found


def alias_set(x: Any) -> dict[int, Any]:
    """All that may hold entries of this, by identity."""
    own, links = owners(x), the_trace().may_alias
    return own | {key: y for number in own for key, y in links.get(number, {}).items()}


def link_aliases(x: Any, others: Iterable[Any]) -> None:
    trace = the_trace()
    for other, own in itertools.product(others, owners(x).values()):
        if other is not own and id(other) not in trace.may_alias.get(id(own), ()):
            for first, second in (own, other), (other, own):
                (links := trace.may_alias.setdefault(id(first), {}))[id(second)] = second
                trace.changes.append((None, functools.partial(links.__delitem__, id(second))))


def note_copy(copy: Any, original: Any) -> None:
    """Where the user's code has the original itself."""
    link_aliases(copy, alias_set(original).values())


def may_be_one(first: Any, second: Any) -> bool:
    """For some items, though they are two objects here."""
    own, others = owners(first).keys(), owners(second).keys()
    return own != others and not alias_set(first).keys().isdisjoint(others)


def is_widened(x: Any) -> bool:
    widened = the_trace().widened
    return bool(widened) and (id(x) in widened or not widened.keys().isdisjoint(owners(x)))


def spoil_aliases_of(changed: Any) -> None:
    trace = the_trace()
    for key in owners(changed) if trace.may_alias else ():
        for x in list(trace.may_alias.get(key, {}).values()):
            birth = None if isinstance(x, Value) else birth_of(x)
            made_for = x.made_for if isinstance(x, Value) else birth and birth.execution_mask
            if not (made_for and made_for.excludes(trace.execution_mask)):
                spoil(x)


def spoil(x: Any) -> None:
    """From now on, to use it is refused."""
    trace = the_trace()
    if isinstance(x, np.ndarray):
        x = trace.stop(Aliased()) if is_outer(x) else shadow_of(x)
    if isinstance(x, Value):
        x.replace_entries(UNCERTAIN)
    elif trace.execution_mask not in (execution_masks := trace.spoiled.setdefault(id(x), [])):
        execution_masks.append(trace.execution_mask)
        trace.note_change(x, execution_masks.pop)


def is_spoiled(x: Any) -> bool:
    """For some of the items that are here."""
    trace = the_trace()
    for key, owner in owners(x).items():
        owner = shadow_in_use(owner) if isinstance(owner, np.ndarray) else owner
        if isinstance(owner, Value) and owner.is_uncertain:
            return True
        if not all(own.excludes(trace.execution_mask) for own in trace.spoiled.get(key, ())):
            return True
    return False
