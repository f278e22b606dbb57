"""Products with a matrix of which the zeros and ones are known when the kernel is written.

Zero times NaN or Inf is NaN, so a product that meets one of those is repaired afterwards. Each
entry of the sparse factor has a mark: 0, 1, or x for any other.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from dasklinalg._codegen.lanes.arrays import LaneArray
from dasklinalg._codegen.lanes.entries import Entries, Stored
from dasklinalg._codegen.lanes.numbers import Mask, Real, real, rounded
from dasklinalg._codegen.lanes.storage import Storage
from dasklinalg._codegen.llvm.builder import Cell, seldom, span
from dasklinalg._ir.costs import LONGEST_WHOLE_AXIS
from dasklinalg._ir.graph import Graph, Step
from dasklinalg._ir.kinds import KINDS


@dataclass(frozen=True, eq=False)
class _Untested(Stored):
    """A product that is right if it is finite. The one that takes it tests for both."""

    repair: Callable[[], None] = field(kw_only=True)


def is_followed(graph: Graph, number: int, users: Sequence[int]) -> bool:
    """Whether only another such product takes this one, before any step can write to a factor."""
    if len(users) > 1 or users[0] == len(graph.steps):
        return False
    *between, user = graph.steps[number + 1 : users[0] + 1]
    is_next = all(KINDS[step.kind].family in ("source", "view") for step in between)
    # A taller one may be worked out over a span instead.
    is_sparse = user.kind == "matmul" and bool(user.detail) and user.shape[0] <= LONGEST_WHOLE_AXIS
    return is_next and is_sparse and user.inputs[user.detail[0]] != number


def product(storage: Storage, step: Step, factors: Sequence[Entries], may_wait: bool) -> Stored:
    """``may_wait`` if it `is_followed`, so that one test serves all of ``F @ P @ F.T``."""
    (side, rows), result = step.detail, storage.empty(step.shape, step.dtype)
    stored = [*map(storage.stored, factors), result]
    arrays, earlier = [x.array for x in stored], factors[1 - side]
    (others,) = storage.sizes.loops((step.shape[1 - side],), len(rows) * len(rows[0]))
    (summed,) = storage.sizes.loops((len(rows[0]),))
    dense = replace(arrays[1 - side], shape=(others, summed) if side else (summed, others))
    a, b, out = (arrays[1].T, dense.T, arrays[2].T) if side else (arrays[0], dense, arrays[2])
    # A sum that starts from zero, as NumPy's does, is never a negative zero. The next product
    # cannot tell, and adding a negative zero is no work.
    zero = -0.0 if may_wait else 0.0
    _store(a, rows, b, out, zero)

    def repair() -> None:
        if isinstance(earlier, _Untested):
            earlier.repair()
        # With all its terms, a product of finite numbers has the same bits.
        _store(a, ["x" * len(row) for row in rows], b, out, zero)

    witnesses = _rows_with_every_term(rows)
    if witnesses and may_wait:
        buffers = frozenset().union(*(x.buffers for x in stored))
        return _Untested(step.shape, step.dtype, result.array, buffers=buffers, repair=repair)
    # The factor is taken as it lies, so that LLVM finds the same test in two products with it.
    lines = [out[i, :others] for i in witnesses] or (dense[i] for i in span(dense.rows))
    for _ in seldom((~_is_surely_finite(lines)).any()):
        repair()
    return result


def _store(a: LaneArray, rows: Sequence[str], b: LaneArray, out: LaneArray, zero: float) -> None:
    for j in span(b.columns):
        column = [b[k, j] for k in range(len(rows[0]))]
        for i, row in enumerate(rows):
            terms = [
                column[k] if mark == "1" else a[i, k] * column[k]
                for k, mark in enumerate(row)
                if mark != "0"
            ]
            out[i, j] = sum(terms[1:], rounded(terms[0])) + zero if terms else 0


def _rows_with_every_term(rows: Sequence[str]) -> list[int]:
    """A few rows of the product in which any NaN or Inf of the other factor shows, or none."""
    found, unseen = [], set(range(len(rows[0])))
    for i in sorted(range(len(rows)), key=lambda i: rows[i].count("0")):
        if seen := {k for k in unseen if rows[i][k] != "0"}:
            found.append(i)
            unseen -= seen
    return [] if unseen else found


def _is_surely_finite(lines: Iterable[LaneArray]) -> Mask:
    """From one sum, so it is false too where that overflows."""
    total = Cell(real(-0.0))
    for line in lines:
        of_line: Cell[Real] = Cell(real(-0.0))
        for entry in line:
            of_line.value += entry
        total.value += of_line.value
    return abs(total.value) < math.inf
