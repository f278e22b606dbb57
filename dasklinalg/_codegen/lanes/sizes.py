"""Which lengths are unrolled, which are loops, and which are passed when the kernel runs.

The kernel of one operation serves a class of sizes: each long axis is then a *symbol*, and equal
lengths share theirs. A lowering must learn lengths only from here, or from `outline`, which is
what kernels are filed by.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

from dasklinalg._codegen.llvm.builder import Size, at_run_time
from dasklinalg._ir import costs
from dasklinalg._ir.graph import Graph, Shape
from dasklinalg._ir.operations import Problem


def symbols_of(graph: Graph) -> list[int]:
    """The lengths that a kernel for this graph's class of sizes takes as arguments, ascending."""
    lengths = {length for step in graph.every_step() for length in step.shape}
    lengths.update(length for problem in graph.problems for length in problem.sizes.values())
    longest = costs.longest_compiled_in(graph)
    return sorted(length for length in lengths if length > longest)


def outline(graph: Graph, symbols: Sequence[int]) -> list[Any]:
    """The graph with names in place of its symbols."""

    def named(*lengths: int) -> list[Any]:
        return [f"#{symbols.index(n)}" if n in symbols else n for n in lengths]

    rows: list[Any] = [graph.results]
    for kind, inputs, shape, dtype, detail in graph.steps:
        if kind == "call":
            sizes = dict(zip(detail.sizes, named(*detail.sizes.values()), strict=True))
            options = detail.options, detail.allows_singular, detail.is_first_pass
            detail = detail.name, detail.given, sizes, detail.dtype.char, options
        elif isinstance(detail, Graph):
            detail = outline(detail, symbols)
        elif kind == "slice":
            detail = [(*named(start), step) for start, step in detail]
        elif kind == "constant":
            detail = shape
        rows.append((kind, inputs, named(*shape), dtype.char, detail))
    return rows


class Sizes:
    """A CPU's choices. Another target may override them."""

    has_subroutines = True

    def __init__(
        self, symbols: Mapping[int, Size], most_entries: int = costs.MOST_UNROLLED_ENTRIES
    ) -> None:
        self.symbols, self._most_entries = symbols, most_entries

    def exact(self, length: int) -> Size:
        """For arithmetic, and not for loops."""
        return self.symbols.get(length, length)

    def looped(self, length: int) -> Size:
        return length if length == 1 else self.symbols.get(length, at_run_time(length))

    def unrolled(self, shape: Shape, cost: int = 1) -> list[bool]:
        return costs.unrolled(shape, self._most_entries, cost, self.symbols)

    def loops(self, shape: Shape, cost: int = 1) -> tuple[Size, ...]:
        pairs = zip(shape, self.unrolled(shape, cost), strict=True)
        return tuple(
            length if is_unrolled else self.looped(length) for length, is_unrolled in pairs
        )

    def of_product(self, m: int, k: int, n: int, is_complex: bool) -> tuple[Size, Size, Size]:
        rows, columns = self.loops((m, n), 8 if is_complex else 2)
        unrolled = math.prod(length for length in (rows, columns) if isinstance(length, int))
        is_whole = isinstance(rows, int) and isinstance(columns, int)
        (inner,) = self.loops((k,), (unrolled if is_whole else 16) * (4 if is_complex else 1))
        return rows, inner, columns

    def unrolled_axes(self, problem: Problem) -> set[str]:
        return costs.unrolled_axes(problem)

    def of_problem(self, problem: Problem) -> dict[str, Size]:
        unrolled = self.unrolled_axes(problem)
        return {
            axis: length if axis in unrolled and length not in self.symbols else self.looped(length)
            for axis, length in problem.sizes.items()
        }
