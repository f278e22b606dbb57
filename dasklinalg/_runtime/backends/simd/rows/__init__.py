"""Kernels for single calls, which read each matrix of a stack where it lies.

A product or a substitution does too little arithmetic to repay interleaving, so it takes one matrix
at a time, with the vectors along its rows. A factorization interleaves only a part. All take the
same steps as the kernels with a matrix in each lane, so either gives the same bits.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from dasklinalg._codegen.lanes.arrays import Workspace
from dasklinalg._codegen.lanes.integers import LaneInteger
from dasklinalg._codegen.lanes.numbers import Format, Real, Target, using
from dasklinalg._codegen.llvm import compiled
from dasklinalg._codegen.llvm.builder import Cell, Integer, Size, at_run_time, builder, choose, span
from dasklinalg._codegen.llvm.pauses import pause_if_due, spend
from dasklinalg._ir.graph import Graph
from dasklinalg._ir.operations import Problem
from dasklinalg._runtime.backends.simd.codes import CODE, note_kinds
from dasklinalg._runtime.backends.simd.rows import product, substitution
from dasklinalg._runtime.backends.simd.rows.factorizations import Factorization
from dasklinalg._runtime.backends.simd.rows.matrices import Matrix


class RowKernel(NamedTuple):
    """All that the code for one matrix at a time depends on. Sizes are arguments."""

    #: ``routine(workspace, a, b, result, *options)`` returns the info code, in one lane.
    routine: Callable[..., Real]
    options: tuple[Any, ...]
    form: Format

    @classmethod
    def of(
        cls, call: Problem | None, graph: Graph, target: Target, is_shared: bool = False
    ) -> RowKernel | None:
        """For a graph that defines the call, if such a kernel is the fastest at its sizes.

        ``is_shared`` tells whether all matrices have the first operand in common.
        """
        a, b = graph.operands[0], graph.operands[-1]
        # With several calls, it is a solver that checks its matrix too.
        if call is None or a.dtype.kind != "f" or len(graph.problems) > 1:
            return None
        widest = target.vector_bytes // a.dtype.itemsize
        if call.name == "matmul" and product.suits(a.shape[0], a.shape[1], b.shape[1]):
            registers = target.register_bytes // target.vector_bytes
            width, vectors = product.tile_columns(b.shape[1], widest, registers)
            return cls(product.multiply, (vectors,), Format(a.dtype, width, target))
        if call.name in ("solve_triangular", "cho_solve") and substitution.suits(
            b.shape[0], b.shape[1], is_shared
        ):
            options = substitution.Options.of(graph.problems[0])
            width = min(widest, substitution.LARGEST_TILE) if options.has_one_side else widest
            return cls(substitution.substitute, (options,), Format(a.dtype, width, target))
        return None

    @property
    def lane_count(self) -> int:
        return 1

    def sizes(self, graph: Graph, layouts: tuple[Any, ...]) -> tuple[int, ...]:
        a, b = graph.operands
        steps = (x.nbytes * (layout == "stack") for x, layout in zip((a, b), layouts, strict=True))
        return *a.shape, b.shape[1], *steps

    def __repr__(self) -> str:
        return repr((self.routine.__name__, self.options, self.form))

    def body(self, arguments: Iterator[Integer]) -> Size:
        """After the sizes and the steps between operands, it is called as any kernel is."""
        m, k, n, a_step, b_step, count, _, memory, _, a, b, result, info = (
            next(arguments) for _ in range(13)
        )
        workspace, kinds = Workspace(memory), Cell(at_run_time(0))
        result_step = m * n * self.form.dtype.itemsize
        work = (m * k * (n + 3) >> 2) + 16
        for i in span(count):
            pause_if_due()
            spend(work)
            with using(self.form):
                code = self.routine(
                    workspace,
                    Matrix(a + a_step * i, m, k, a_step),
                    Matrix(b + b_step * i, k, n, b_step),
                    Matrix(result + result_step * i, m, n, result_step),
                    *self.options,
                )
            with using(self.form.with_one_lane()):
                codes = LaneInteger.of_whole_real(code, CODE)
                builder().store(codes.ir, (info + i * CODE.itemsize).pointer(), align=1)
                note_kinds(kinds, codes)
        return choose(count == 0, workspace.bytes_used, kinds.value)


class RowCode:
    """The compiled function of such a kernel, for a graph and the layouts of its operands."""

    tables: Sequence[int] = ()

    def __init__(
        self,
        title: str,
        graph: Graph,
        layouts: tuple[Any, ...],
        kernel: RowKernel | Factorization,
        sources: tuple[Path, ...],
    ) -> None:
        self.layouts, self.alignment = layouts, 8 * kernel.form.count
        self.lane_count, self._sizes = kernel.lane_count, kernel.sizes(graph, layouts)
        variant = hashlib.sha256(repr(kernel).encode()).hexdigest()
        self._function = compiled(f"{title} {variant}", sources, kernel.body)
        self.workspace_bytes = self(*[0] * 8)

    @classmethod
    def of(
        cls,
        title: str,
        graph: Graph,
        call: Problem | None,
        layouts: tuple[Any, ...],
        target: Target,
        sources: tuple[Path, ...],
    ) -> RowCode | None:
        """If there is such a kernel for the call. A structure of arrays is interleaved already."""
        kernel: RowKernel | Factorization | None
        kernel = RowKernel.of(call, graph, target, layouts[0] == "shared")
        if call and layouts == ("stack",):
            kernel = Factorization.of(graph, target)
        if kernel is None or "soa" in layouts:
            return None
        return cls(title, graph, layouts, kernel, sources)

    def __call__(self, *arguments: int) -> int:
        return self._function(*self._sizes, *arguments)
