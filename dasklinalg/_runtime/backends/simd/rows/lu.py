"""Right-looking LU factorization in double precision, in which rows stay where they are.

A panel of a few columns is interleaved and eliminated with a matrix in each lane, as the search for
pivots and the divisions go down the columns. The rest of each matrix is then updated with vectors
along its rows, which a swap does not move.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from llvmlite import ir

from dasklinalg._codegen.lanes.algorithms.elimination import eliminate_panel
from dasklinalg._codegen.lanes.arrays import LaneArray, Workspace
from dasklinalg._codegen.lanes.entries import Watcher
from dasklinalg._codegen.lanes.numbers import (
    Mask,
    Real,
    from_bits,
    in_every_lane,
    is_nan,
    lanes,
    real,
    using,
    where,
)
from dasklinalg._codegen.lanes.pack import Pack
from dasklinalg._codegen.lanes.recipes.elimination import Factors, check_pivots
from dasklinalg._codegen.llvm.builder import (
    INT64,
    Cell,
    Integer,
    Size,
    as_ir,
    at_entry,
    at_run_time,
    builder,
    choose,
    known,
    larger,
    pieces,
    smaller,
    span,
    when,
)
from dasklinalg._runtime.backends.simd.packing import transposed_blocks
from dasklinalg._runtime.backends.simd.rows.matrices import (
    Lookahead,
    Matrix,
    load_across,
    store_across,
)

PANEL = 4
_BYTES = 8
#: Each width adds to the time to compile.
_WIDEST_STRIP = 16


def factor_lu(
    workspace: Workspace,
    a: Matrix,
    spare: int,
    pack: Pack,
    *watchers: Watcher,
    smallest: float | None = None,
    out: Matrix | None = None,
) -> Factors:
    """Of the matrices from ``a`` on, with the verdicts of the recipe for lanes.

    Only the diagonal of the factors that it returns can be read, and ``watchers`` are sure to see
    only a singular matrix.
    """
    squares, elimination = _sum_of_squares(a.flat()), _Elimination(workspace, a, out)
    elimination.run(spare)
    factors = elimination.pivots.restrided(0, (a.rows, a.rows), (1, 0))
    check_pivots(pack, factors, a.rows, smallest)
    # The largest entry lies between the first pivot, which is checked, and the root of the squares.
    largest = Cell(where(is_nan(squares), squares, 1))
    is_unclear = ((pack.code > 0) & ~is_nan(squares)) | (squares >= 1 / lanes().safe_minimum)
    for _ in when(is_unclear.any()):
        largest.value = pack.read("a", *watchers)[1]
    pack.require_range(pack.screened(largest.value), smallest)
    return Factors(factors, elimination.swaps, None, Cell(Mask.none()))


def _sum_of_squares(flat: Matrix) -> Real:
    """Of each lane's matrix. It counts some entries twice."""
    count = lanes().count
    sums = [Cell(real(0)) for _ in range(count)]
    for j in span(0, flat.columns, count):
        for lane, running in enumerate(sums):
            x = flat.later(lane).vector(0, smaller(j, flat.columns - count))
            running.value += x * x
    first, *others = map(Real, transposed_blocks([running.value.ir for running in sums]))
    return sum(others, first)


class _Elimination:
    """Of the square matrices from ``a`` on, one for each lane. Any factors go to ``out``.

    Each panel has one more column, which is swapped with the others. Its bits are the *offset* of
    each row: the bytes from the start of the first matrix to where that row lies.
    """

    def __init__(self, workspace: Workspace, a: Matrix, out: Matrix | None) -> None:
        n, count = a.rows, lanes().count
        self._a, self._out, self._n, self._format = a, out, n, lanes()
        with at_entry():
            #: What is still to be eliminated, in the layout of the operand.
            self._rest = replace(a, address=workspace.reserve(a.step * count))
            rows_of_panels = _rows_of_lower_panels(n + PANEL)
        self._panels = workspace.empty((rows_of_panels, PANEL + 1), False)
        self.pivots, self.swaps = workspace.empty((n,), False), workspace.empty((n,), False)
        self._widest = _widest_strip(n)
        updates = larger(pieces(n * n, 2 * PANEL), pieces(n * n * n, 3 * PANEL * self._widest))
        self._lookahead = Lookahead([a, out] if out else [a], updates * count, 1, count)

    def run(self, spare: int) -> None:
        """Whole panels leave ``spare`` columns over. Those go first, so that strips are whole."""
        last = self._n - PANEL
        self._write_offsets(self._panel(0, spare or PANEL))
        # The first step reads the operand, and leaves all that it updates in the workspace.
        if spare:
            self._step(self._a, 0, spare)
        for start in span(spare, last, PANEL):
            address = choose(start == 0, self._a.address, self._rest.address)
            source = self._rest if spare else replace(self._a, address=at_run_time(address))
            self._step(source, start, PANEL)
        self._eliminated_panel(self._rest, last, PANEL)
        if self._out:
            for start in span(last, spare - 1, -PANEL):
                self._write_panel(self._out, start, PANEL)
            if spare:
                self._write_panel(self._out, 0, spare)

    def _panel(self, start: Size, width: int) -> LaneArray:
        """From the diagonal down, with the offsets."""
        height = self._n - start
        return self._panels[_rows_of_lower_panels(height) :, PANEL - width :].leading_rows(height)

    def _write_offsets(self, panel: LaneArray) -> None:
        code, numbers = builder(), lanes().integers(list(range(lanes().count)))
        of_matrices = code.mul(numbers, in_every_lane(self._a.step.ir))
        for i in span(panel.rows):
            of_row = in_every_lane(as_ir(self._n * _BYTES * i))
            panel[i, panel.columns - 1] = from_bits(code.add(of_matrices, of_row))

    def _in_lane(self, panel: LaneArray, i: Size, j: Size, lane: Size, kind: ir.Type) -> ir.Value:
        with using(self._format):
            (vector,) = panel.addresses((i, j))
        return builder().load(builder().gep(vector, [as_ir(lane)], source_etype=kind), typ=kind)

    def _offset(self, panel: LaneArray, i: Size, lane: Size) -> Integer:
        return Integer(self._in_lane(panel, i, panel.columns - 1, lane, INT64))

    def _places(self, first: Integer, panel: LaneArray, i: Size) -> list[Integer]:
        return [first + self._offset(panel, i, lane) for lane in range(lanes().count)]

    def _eliminated_panel(self, source: Matrix, start: Size, width: int) -> LaneArray:
        panel = self._panel(start, width)
        for i in span(panel.rows):
            load_across(self._places(source.place(0, start), panel, i), panel[i, :width])
        eliminate_panel(panel, 0, width, swaps := panel.new(width))
        for k in span(width):
            self.pivots[start + k], self.swaps[start + k] = panel[k, k], swaps[k] + real(start)
        return panel

    def _step(self, source: Matrix, start: Size, width: int) -> None:
        panel = self._eliminated_panel(source, start, width)
        for lane in span(at_run_time(lanes().count)):
            for j, columns in self._strips(start + width):
                with using(replace(lanes(), count=columns)):
                    self._update_strip(source, lane, panel, start, j)
        self._panel(start + width, PANEL)[:, PANEL] = panel[width:, width]

    def _strips(self, start: Size) -> Iterator[tuple[Size, int]]:
        """The first column and the width of each, from ``start`` to the edge."""
        width = PANEL
        while width < self._widest:
            taken = (self._n - start) & width
            for _ in when(taken != 0):
                yield start, width
            start, width = start + taken, 2 * width
        for j in span(start, self._n, width):
            yield j, width

    def _update_strip(
        self, source: Matrix, lane: Size, panel: LaneArray, start: Size, j: Size
    ) -> None:
        """Take the steps of one lane's panel in a vector of columns, from j on."""
        width, rows_of_u = panel.columns - 1, list[Real]()

        def row(x: Matrix, offset: Integer) -> Matrix:
            return replace(x, address=x.place(0, j) + offset)

        def updated(i: Size, offset: Integer) -> Real:
            self._lookahead.advance()
            x = row(source, offset).vector(0, 0)
            for k, above in enumerate(rows_of_u):
                x -= above * Real(in_every_lane(self._in_lane(panel, i, k, lane, lanes().scalar)))
            return x

        for i in span(width):
            rows_of_u.append(updated(i, self._offset(panel, i, lane)))
            if self._out:
                self._out.later(lane).store(start + i, j, rows_of_u[-1] + 0.0)
        for i in span(width, panel.rows):
            offset = self._offset(panel, i, lane)
            row(self._rest, offset).store(0, 0, updated(i, offset))

    def _write_panel(self, out: Matrix, start: Size, width: int) -> None:
        """From the last to the first, as only the later panels tell where the rows below end up."""
        panel, notes = self._panel(start, width), self._rest.address
        # The workspace is free by now, so each row has its destination noted in it.
        for i in span(at_run_time(width)):
            destinations = out.places(start + i, 0)
            for note, place in zip(self._places(notes, panel, i), destinations, strict=True):
                builder().store(place.ir, note.pointer())
        for i in span(panel.rows):
            noted = (builder().load(x.pointer(), typ=INT64) for x in self._places(notes, panel, i))
            store_across([Integer(place) + start * _BYTES for place in noted], panel[i, :width])


def _widest_strip(n: Size) -> int:
    """A power of two. Its part of a panel's rows of U stays in half of the registers."""
    columns = min(_WIDEST_STRIP, lanes().target.register_bytes // 2 // (PANEL * _BYTES))
    order = known(n)
    while order is not None and columns >= order:
        columns //= 2
    return max(PANEL, columns)


def _rows_of_lower_panels(height: Size) -> Size:
    """The panels are kept one after the other, from the lowest to the highest."""
    lower = (height - 1) >> 2
    return 2 * lower * (lower + 1)
