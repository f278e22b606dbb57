"""Lanes that have finished a loop take other items, and do not wait for the slowest.

Such a loop has a *reserve*: a second pack, of items that stand before one of its iterations or have
finished it. When lanes have idled for long enough, the pack trades items with the reserve. If the
two have enough unfinished items to fill the pack, it takes those and iterates on. If not, it gives
its own away, takes finished ones, and leaves the loop. So other items may come out of a loop than
went in. Each takes along all that it will need, down to its row in the outputs, and meets the same
instructions as in any other lane. After the last items, one more pack fetches each reserve.

A branch is treated as a loop of one iteration.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

from llvmlite import ir

from dasklinalg._codegen.lanes.arrays import LaneArray
from dasklinalg._codegen.lanes.divergence import Refill
from dasklinalg._codegen.lanes.entries import Entries, Stored
from dasklinalg._codegen.lanes.fallback import unfinished_cells
from dasklinalg._codegen.lanes.numbers import Mask, in_every_lane, lanes
from dasklinalg._codegen.lanes.storage import Storage
from dasklinalg._codegen.llvm.builder import (
    INT64,
    Cell,
    Flag,
    Integer,
    Size,
    Traced,
    as_ir,
    at_entry,
    at_run_time,
    builder,
    call_intrinsic,
    choose,
    repeat,
    span,
    when,
)
from dasklinalg._codegen.llvm.pauses import work_done
from dasklinalg._common.contexts import setting

#: Fetching a reserve takes up to two packs' time, so none is begun near the end.
_LEAST_PACKS_LEFT = 8
_FOR_EVER = 1 << 62

#: What an item takes along: a variable, or a value that `movable` has given.
Belonging = Cell[Any] | Stored


class _Progress(NamedTuple):
    """Of a call of the kernel."""

    #: Those that are yet to be loaded, with this pack's.
    items_left: Cell[Integer]
    #: How many hold items.
    reserves: Cell[Integer]
    #: 1 while the pack only repeats items that are done, on its way to a reserve.
    is_fetching: Cell[Integer]


_progress: ContextVar[_Progress] = ContextVar("progress")
_belongings: ContextVar[tuple[Belonging, ...]] = ContextVar("belongings", default=())


def packs(count: Integer) -> Iterator[Integer]:
    """The number of the first item of each pack. That of one that fetches is beyond the count."""
    progress = _Progress(Cell(count), Cell(at_run_time(0)), Cell(at_run_time(0)))
    with setting(_progress, progress):
        for _ in repeat(lambda: (progress.items_left.value > 0) | (progress.reserves.value > 0)):
            left = progress.items_left.value
            progress.is_fetching.value = at_run_time(choose(left > 0, 0, 1))
            yield at_run_time(count - left)
            progress.items_left.value = left + -lanes().count


@contextlib.contextmanager
def keeping_rows(first: Integer) -> Iterator[Callable[[], list[Size]]]:
    """Around a pack. Afterwards its function gives the row of each lane, counted from ``first``."""
    code, vector = builder(), ir.VectorType(INT64, lanes().count)
    rows = Cell(Traced(code.add(in_every_lane(first.ir), vector(list(range(vector.count))))))
    with carrying([rows]):
        yield lambda: [
            Integer(code.extract_element(rows.value.ir, as_ir(lane))) - first
            for lane in range(vector.count)
        ]


def movable(storage: Storage, value: Any) -> Any:
    """The value of a step in memory. A formula would keep numbers of the item that has left."""
    if isinstance(value, list):
        return [movable(storage, x) for x in value]
    is_in_memory = isinstance(value, Stored) and value.buffers and not value.finish
    return value if is_in_memory else storage.copy(value)


def carrying(belongings: Iterable[Belonging | Entries]) -> contextlib.AbstractContextManager[Any]:
    """Items take these along from the loops that are written meanwhile."""
    return setting(_belongings, (*_belongings.get(), *belongings))


def rounds(
    storage: Storage, going: Callable[[], Mask], state: Sequence[Belonging], plan: Refill
) -> Iterator[None]:
    """The iterations of a loop that has a reserve, or has a loop inside that has one."""
    progress, patience = _progress.get(), plan.patience
    # A pack that is fetching must get to the inner loop, even if none of its items would.
    must_enter = Cell((progress.is_fetching.value != 0) & bool(plan.inner))
    if patience is None:
        for _ in repeat(lambda: going().any() | must_enter.value):
            must_enter.value = must_enter.value & False
            yield
        return

    reserve = _Reserve(storage, [*_belongings.get(), *unfinished_cells(), *state])
    is_here = Cell(at_run_time(1))
    # The last iteration's work. No estimate knows which inner branches the data take.
    pace = Cell(at_run_time(0), is_static=True)
    for _ in repeat(lambda: is_here.value != 0):
        is_fetched = reserve.is_used & (progress.is_fetching.value != 0)
        least = choose(reserve.is_used, 1, _LEAST_PACKS_LEFT * lanes().count)
        allowed = Cell(at_run_time(choose(progress.items_left.value >= least, patience, _FOR_EVER)))

        def goes_on(allowed: Cell[Integer] = allowed, is_fetched: Flag = is_fetched) -> Flag:
            busy = _count(_bits(going()))
            allowed.value += (busy + -lanes().count) * pace.value
            return ((busy > 0) & (allowed.value >= 0) | must_enter.value) & ~is_fetched

        for _ in repeat(goes_on):
            must_enter.value, before = must_enter.value & False, work_done()
            yield
            pace.value = at_run_time(work_done() - before)
        is_here.value = at_run_time(choose(going().any() | is_fetched, 1, 0))
        for _ in when(is_here.value != 0):
            reserve.exchange(_bits(going()), is_fetched)
            must_enter.value = must_enter.value & False


class _Reserve:
    def __init__(self, storage: Storage, belongings: Sequence[Belonging]) -> None:
        self._storage, self._belongings = storage, belongings
        self._is_used = Cell(at_run_time(0), is_static=True)
        #: A bit for each of its lanes whose item has not finished.
        self._waiting = Cell(at_run_time(0), is_static=True)

    @property
    def is_used(self) -> Flag:
        return self._is_used.value != 0

    def exchange(self, going: Integer, is_fetched: Flag) -> None:
        """An empty reserve starts as a copy of the pack. To do an item twice does no harm."""
        progress, was_used, waiting = _progress.get(), self.is_used, self._waiting.value
        everyone = Integer(builder().lshr(INT64(-1), INT64(64 - lanes().count)))
        is_leaving = _count(going) + _count(waiting) < lanes().count
        is_whole = is_fetched | ~was_used
        own = choose(is_whole, everyone, choose(is_leaving, going, everyone - going))
        other = choose(is_whole, everyone, choose(is_leaving, everyone - waiting, waiting))

        with _in_memory(self._storage, self._belongings) as regions:
            lanes_left, others_left = Cell(at_run_time(own)), Cell(at_run_time(other))
            for _ in repeat(lambda: lanes_left.value != 0):
                lane, slot = _take_lowest(lanes_left), _take_lowest(others_left)
                for region in regions:
                    _swap(self._storage, region, lane, slot, was_used)

        traded = other - others_left.value
        changed = choose(is_leaving, waiting + traded, waiting - traded)
        self._waiting.value = at_run_time(choose(was_used, changed, going))
        self._is_used.value = at_run_time(choose(is_fetched, 0, 1))
        progress.reserves.value += choose(is_fetched, -1, choose(was_used, 0, 1))
        progress.is_fetching.value = at_run_time(0)


class _Region(NamedTuple):
    """Vectors that lie one after the other."""

    address: Integer
    length: Size
    scalar_bytes: int


@contextlib.contextmanager
def _in_memory(storage: Storage, belongings: Sequence[Belonging]) -> Iterator[list[_Region]]:
    """Where these lie meanwhile. What LLVM may keep in registers is copied out and back, since
    it would have to stay in memory if single lanes of it were addressed."""
    cells = dict.fromkeys(x for x in belongings if isinstance(x, Cell))
    places = [place for cell in cells for place in cell.slots]
    arrays: dict[LaneArray, ir.VectorType] = {
        array: lanes().holding(x.dtype).vector
        for x in belongings
        if isinstance(x, Stored)
        for array in sorted(x.buffers, key=lambda array: array.memory.name)
    }
    regions = []
    for array, vector in arrays.items():
        length = array.shape[0] * array.strides[0] if array.shape else 1 + array.is_complex
        if isinstance(length, int):
            places += [(_element(array.memory, i, vector), vector) for i in range(length)]
        else:
            regions.append(_Region(Integer.address_of(array.memory), length, _bytes_of(vector)))

    copies = []
    for size in 4, 8:
        if own := [(place, vector) for place, vector in places if _bytes_of(vector) == size]:
            with at_entry():
                address = storage.workspace.reserve(len(own) * size * lanes().count)
            regions.append(_Region(address, len(own), size))
            room, wide = address.pointer(), ir.VectorType(ir.IntType(8 * size), lanes().count)
            copies += [(*x, _element(room, i, wide), wide) for i, x in enumerate(own)]
    code = builder()
    for place, vector, copy, wide in copies:
        value = code.load(place, typ=vector)
        code.store(code.zext(value, wide) if _holds_integers(vector) else value, copy)
    yield regions
    for place, vector, copy, wide in copies:
        value = code.load(copy, typ=wide if _holds_integers(vector) else vector)
        code.store(code.trunc(value, vector) if _holds_integers(vector) else value, place)


def _swap(storage: Storage, region: _Region, lane: Integer, slot: Integer, is_mutual: Flag) -> None:
    """One lane of the region, with one of its counterpart in the reserve."""
    size, code = region.scalar_bytes, builder()
    with at_entry():
        counterpart = storage.workspace.reserve(region.length * size * lanes().count)
    own, other = region.address + lane * size, counterpart + slot * size
    ends = own.pointer(), other.pointer(), at_run_time(choose(is_mutual, other, own)).pointer()
    scalar = ir.IntType(8 * size)
    for i in span(at_run_time(region.length)):
        here, there, source = (_element(end, i * lanes().count, scalar) for end in ends)
        leaving, coming = code.load(here, typ=scalar), code.load(source, typ=scalar)
        code.store(leaving, there)
        code.store(coming, here)


def _element(memory: ir.Value, number: Size, kind: ir.Type) -> ir.Value:
    return builder().gep(memory, [as_ir(number)], source_etype=kind)


def _holds_integers(vector: ir.VectorType) -> bool:
    return isinstance(vector.element, ir.IntType)


def _bytes_of(vector: ir.VectorType) -> int:
    """Of one lane in memory, where narrow integers and truth values take four."""
    return 8 if vector.element in (INT64, ir.DoubleType()) else 4


def _bits(mask: Mask) -> Integer:
    code = builder()
    return Integer(code.zext(code.bitcast(mask.ir, ir.IntType(lanes().count)), INT64))


def _count(bits: Integer) -> Integer:
    return Integer(call_intrinsic("llvm.ctpop.i64", INT64, bits.ir))


def _take_lowest(bits: Cell[Integer]) -> Integer:
    """Clear the lowest bit that is set, and return its place."""
    place = Integer(call_intrinsic("llvm.cttz.i64", INT64, bits.value.ir, ir.IntType(1)(1)))
    bits.value &= bits.value + -1
    return place
