"""Arrays that share entries, and writing to them.

Steps never change, so a write gives the array that owns the entries a new step. A view reads from
that one whenever it is used. A write under an execution mask is masked, so paths can meet without a
merge.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from dasklinalg._frontend.tracers.execution_masks import within
from dasklinalg._frontend.tracers.parts import Part
from dasklinalg._frontend.tracers.provenance import Provenance, memory_owner
from dasklinalg._frontend.tracers.refusals import Aliased, Refusal
from dasklinalg._frontend.tracers.scopes import ExecutionMask
from dasklinalg._frontend.tracers.shadows import Shadow, Shadows
from dasklinalg._frontend.tracers.trace import active_trace, refuse, the_trace
from dasklinalg._frontend.tracers.values import UNCERTAIN, Value, emit


class View(Value):
    """Its entries are a part of another array's, or are read-only if no part is given."""

    def __init__(self, base: Any, read: Callable[[], Value], part: Part | None = None) -> None:
        self.base, self._read, self._part = base, read, part
        first = read()
        super().__init__(the_trace(), first.number, first.shape, first.dtype)
        self.is_scalar, self._read_at = False, self._trace.clock

    @property
    def number(self) -> int:
        self._check_trace()
        trace = self._trace
        if self._read_at != trace.clock or not trace.is_valid(self._number):
            self._number, self._read_at = self._read().number, trace.clock
        return self._number

    @property
    def bases(self) -> Sequence[Any]:
        return (self.base,)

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
        target.write(part, values, mask)
        return
    trace = the_trace()
    if trace.part(MayAliasSet).is_widened(target):
        trace.stop(_WidenedTarget())
    is_masked = trace.execution_mask is not target.made_for
    with trace.for_all_items(is_masked):
        new = _written(
            target, part, values, within(trace.execution_mask, mask) if is_masked else mask
        )
    target.replace_entries(new.number)
    if spoils:
        trace.part(MayAliasSet).spoil_those_of(target)


def current(x: Any) -> Any:
    """What stands for a NumPy array that data have been written to. Anything else is itself."""
    if type(x) is not np.ndarray or (trace := active_trace()) is None:
        return x
    shadow = trace.part(Shadows).in_use(x)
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
    return _seen_in(the_trace().part(Shadows).of(array), array)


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


class MayAliasSet:
    """Objects that are the same for some items, though we have made separate copies of them.

    That does no harm until one is changed and the other is used.
    """

    def __init__(self) -> None:
        self._of: dict[int, dict[int, Any]] = {}
        #: For lists and the like, which have no number that could mark them: for which items.
        self.spoiled: dict[int, list[ExecutionMask]] = {}
        #: Whether paths meet in `Either`, which is exact but slow to write to.
        self.are_avoided = False
        self._widened: dict[int, Any] = {}

    def family(self, x: Any) -> dict[int, Any]:
        """All that may hold entries of this."""
        own = owners(x)
        return own | {key: y for number in own for key, y in self._of.get(number, {}).items()}

    def link(self, x: Any, others: Iterable[Any]) -> None:
        for other in others:
            for first in owners(x).values():
                if other is not first and id(other) not in self._of.get(id(first), ()):
                    self._link(first, other)

    def note_copy(self, copy: Any, original: Any) -> None:
        """Where the user's code has the original itself."""
        self.link(copy, self.family(original).values())

    def _link(self, first: Any, second: Any) -> None:
        of_first, of_second = (self._of.setdefault(id(x), {}) for x in (first, second))
        of_first[id(second)], of_second[id(first)] = second, first

        def undo() -> None:
            del of_first[id(second)], of_second[id(first)]

        the_trace().changes.append((None, undo))

    def may_be_one(self, first: Any, second: Any) -> bool:
        """For some items, though they are two objects here."""
        own, others = owners(first).keys(), owners(second).keys()
        return own != others and not self.family(first).keys().isdisjoint(others)

    def note_widened(self, x: Any) -> None:
        """For some items it stands for an array that would cast what is written to it."""
        if isinstance(x, Value):
            self._widened[id(x)] = x

    def is_widened(self, x: Any) -> bool:
        return bool(self._widened) and (
            id(x) in self._widened or not self._widened.keys().isdisjoint(owners(x))
        )

    def spoil_those_of(self, changed: Any) -> None:
        for key in owners(changed) if self._of else ():
            for alias_set in list(self._of.get(key, {}).values()):
                if not _is_of_another_path(alias_set):
                    self.spoil(alias_set)

    def spoil(self, x: Any) -> None:
        if isinstance(x, np.ndarray):
            if the_trace().part(Provenance).is_outer(x):
                the_trace().stop(Aliased())
            x = the_trace().part(Shadows).of(x)
        if isinstance(x, Value):
            x.replace_entries(UNCERTAIN)
            return
        trace, execution_masks = the_trace(), self.spoiled.setdefault(id(x), [])
        if trace.execution_mask not in execution_masks:
            execution_masks.append(trace.execution_mask)
            trace.note_change(x, lambda: self._unspoil(x))

    def _unspoil(self, x: Any) -> None:
        self.spoiled[id(x)].pop()
        if not self.spoiled[id(x)]:
            del self.spoiled[id(x)]

    def is_spoiled(self, x: Any) -> bool:
        """For some of the items that are here."""
        for key, owner in owners(x).items():
            if isinstance(owner, np.ndarray):
                owner = the_trace().part(Shadows).in_use(owner)
            if isinstance(owner, Value) and owner.is_uncertain:
                return True
            if not all(
                own.excludes(the_trace().execution_mask) for own in self.spoiled.get(key, ())
            ):
                return True
        return False


def _is_of_another_path(x: Any) -> bool:
    """Whether it was made for none of the items that are here."""
    trace = the_trace()
    birth = None if isinstance(x, Value) else trace.part(Provenance).birth(x)
    execution_mask = birth.execution_mask if birth else x.made_for if isinstance(x, Value) else None
    return execution_mask is not None and execution_mask.excludes(trace.execution_mask)
