"""The cost of data as it really comes: with missing matrices, or rank-deficient."""

from __future__ import annotations

import dask

from benchmarks import matrices, stacks, targets
from benchmarks.cases import Case
from benchmarks.compare import Effort
from benchmarks.markdown import marked, table
from benchmarks.matrices import Array
from benchmarks.timing import best_of

_SPOILERS = {
    "30 % NaN matrices": lambda a: matrices.with_gaps(a, 0.3, (len(a), 1, 1)),
    "rank-deficient matrices": matrices.rank_deficient,
}


def dirty(cases: list[Case], sizes: list[int], dtypes: list[str], effort: Effort) -> str:
    parts = []
    for dtype in dtypes:
        ratios = {case.name: [_slowdowns(case, n, dtype, effort) for n in sizes] for case in cases}
        for kind in _SPOILERS:
            rows = [
                [name, *(marked(cell[kind], cell[kind] > targets.DIRTY_OVER_CLEAN) for cell in row)]
                for name, row in ratios.items()
            ]
            parts.append(
                f"### {dtype}: time with {kind} over clean time"
                f" (at most {targets.DIRTY_OVER_CLEAN})\n"
            )
            parts.append(table(["n", *map(str, sizes)], rows))
    return "\n".join(parts)


def _slowdowns(case: Case, n: int, dtype: str, effort: Effort) -> dict[str, float]:
    clean, *others = stacks.make_pool(case, (n, n), dtype)

    def seconds(a: Array) -> float:
        operands = stacks.as_dask(effort.make_blocks((a, *others), (n, n), dtype))
        dask.compute(*case(*(operand[:1] for operand in operands), on_error="nan"))  # Compiles.
        timing, _ = best_of(lambda: dask.persist(*case(*operands, on_error="nan")), effort.budget)
        return timing.seconds

    # Clean data runs first and last, since whatever runs first also warms the allocator.
    before = seconds(clean)
    spoiled = {kind: seconds(spoil(clean)) for kind, spoil in _SPOILERS.items()}
    clean_seconds = min(before, seconds(clean))
    return {kind: time / clean_seconds for kind, time in spoiled.items()}
