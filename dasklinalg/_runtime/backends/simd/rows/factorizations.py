"""Which single factorizations read a stack where it lies, and their loop over its packs."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

from dasklinalg._codegen.lanes.arrays import Workspace
from dasklinalg._codegen.lanes.entries import Entries, Stored, Unread, held
from dasklinalg._codegen.lanes.fallback import UNFINISHED, collecting_unfinished
from dasklinalg._codegen.lanes.functions.table import number, select
from dasklinalg._codegen.lanes.numbers import (
    Format,
    Mask,
    Target,
    is_nan,
    lanes,
    ldexp,
    real,
    using,
)
from dasklinalg._codegen.lanes.pack import Pack
from dasklinalg._codegen.lanes.recipes.closed_forms import sign_and_logarithm
from dasklinalg._codegen.lanes.recipes.elimination import determinant
from dasklinalg._codegen.lanes.sizes import Sizes, outline, symbols_of
from dasklinalg._codegen.lanes.storage import Storage
from dasklinalg._codegen.llvm.builder import (
    Cell,
    Flag,
    Integer,
    Size,
    as_ir,
    at_entry,
    at_run_time,
    builder,
    choose,
    smaller,
    span,
    when,
)
from dasklinalg._codegen.llvm.pauses import pause_if_due, spend
from dasklinalg._ir.graph import Graph
from dasklinalg._runtime.backends.simd import packing
from dasklinalg._runtime.backends.simd.codes import CODE, note_kinds
from dasklinalg._runtime.backends.simd.rows.cholesky import cholesky
from dasklinalg._runtime.backends.simd.rows.lu import PANEL, factor_lu
from dasklinalg._runtime.backends.simd.rows.matrices import Matrix

#: At other orders it is as fast to interleave the whole of each matrix.
_ORDERS_OF_LU, _ORDERS_OF_CHOLESKY = range(7, 49), range(7, 65)
#: Up to this order, LU gains a tenth from having it compiled in.
_LARGEST_COMPILED_IN = 16


class Factorization(NamedTuple):
    graph: Graph
    form: Format
    #: The order, unless it is compiled in.
    symbols: list[int]

    @classmethod
    def of(cls, graph: Graph, target: Target) -> Factorization | None:
        """For a graph that defines a call, if such a kernel is the fastest for it."""
        problem, shape = graph.sole_call, graph.operands[0].shape
        if problem is None or problem.dtype.kind != "f" or shape[0] != shape[1]:
            return None
        if [graph.steps[i].detail for i in graph.results] != [*range(len(problem.outputs) + 1)]:
            return None
        n, itemsize = shape[0], problem.dtype.itemsize
        form = Format(problem.dtype, max(PANEL, target.vector_bytes // itemsize), target)
        # With the symbols of lanes it has their panels, which decide its last bits.
        if problem.name == "cholesky" and n in _ORDERS_OF_CHOLESKY:
            return cls(graph, form, symbols_of(graph))
        is_lu = problem.name in ("det", "slogdet") or (
            problem.name == "lu_factor" and problem.options["pivot"]
        )
        # A first pass, as single precision has, needs all of a matrix to find its doubts.
        if is_lu and itemsize == 8 and not problem.is_first_pass and n in _ORDERS_OF_LU:
            return cls(graph, form, [n] * (n > _LARGEST_COMPILED_IN))
        return None

    @property
    def lane_count(self) -> int:
        return self.form.count

    @property
    def _spare_columns(self) -> int:
        """Those that whole panels of LU leave over."""
        problem = self.graph.problems[0]
        return 0 if problem.name == "cholesky" else problem.order % PANEL

    def sizes(self, graph: Graph, layouts: tuple[Any, ...]) -> tuple[int, ...]:
        return tuple(self.symbols)

    def __repr__(self) -> str:
        return repr((outline(self.graph, self.symbols), self._spare_columns, self.form))

    def body(self, arguments: Iterator[Integer]) -> Size:
        """After any symbol, it is called as any kernel is."""
        (problem,), sizes = self.graph.problems, Sizes({n: next(arguments) for n in self.symbols})
        count, _, memory, _, address = (next(arguments) for _ in range(5))
        destinations = [next(arguments) for _ in self.graph.results]
        storage, kinds = Storage(Workspace(memory), sizes), Cell(at_run_time(0))
        n = at_run_time(sizes.exact(problem.order))
        with at_entry():
            step = n * n * problem.dtype.itemsize
        with using(self.form):
            for start in span(0, count, lanes().count):
                pause_if_due()
                spend(n * n * (n + 16))
                # A partial pack at the end moves back over matrices that are already done.
                first = smaller(start, count - lanes().count)
                a, out = (Matrix(x, n, n, step).later(first) for x in (address, destinations[0]))
                with collecting_unfinished() as unfinished:
                    *outputs, info = self._results(storage.workspace, a, out)
                code = select(unfinished.value, number(UNFINISHED, CODE), info.at(()))
                results = [*outputs, held(code, CODE)]
                for result, place, i in zip(results, destinations, self.graph.results, strict=True):
                    if len(self.graph.steps[i].shape) == 2:
                        _blank(out, is_nan(result.at(())))
                    else:
                        _store(storage.whole(result), place, first)
                note_kinds(kinds, code)
        return choose(count == 0, storage.workspace.bytes_used, kinds.value)

    def _results(self, workspace: Workspace, a: Matrix, out: Matrix) -> list[Entries]:
        """Factors go to ``out`` at once. A zero stands for them, which a failure makes NaN."""
        (problem,) = self.graph.problems
        load = functools.partial(packing.interleave, a.address, problem.dtype)
        operand = Unread(self.graph.operands[0].shape, problem.dtype, load)
        pack = Pack(problem, dict.fromkeys(problem.sizes, a.rows), workspace, [operand], [True])
        lu = functools.partial(factor_lu, workspace, a, self._spare_columns)
        if problem.name == "cholesky":
            cholesky(pack, workspace, a, out)
            pack.write(real(0))
        elif problem.name == "lu_factor":
            pack.write(real(0), lu(pack, out=out).swaps)
        elif problem.name == "det":
            pack.write(ldexp(*determinant(pack, lu)))
        else:
            pack.write(*sign_and_logarithm(*determinant(pack, lu)))
        return pack.results


def _store(result: Stored, stack: Integer, first: Size) -> None:
    with using(lanes().holding(result.dtype)):
        place = stack + first * result.array.size * result.dtype.itemsize
        packing.deinterleave(result.array, place, result.dtype, result.finish)


def _blank(out: Matrix, failed: Mask) -> None:
    for _ in when(failed.any()):
        for lane in span(at_run_time(lanes().count)):
            for _ in when(Flag(builder().extract_element(failed.ir, as_ir(lane)))):
                out.later(lane).blank()
