"""The cost of data as it really comes: with missing matrices, rank-deficient, or in mixed units."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from functools import partial

import dask
import dask.array as da
import numpy as np

from benchmarks import matrices, stacks, targets
from benchmarks.cases import Case
from benchmarks.compare import Effort
from benchmarks.markdown import figure, marked, shape_label, table
from benchmarks.matrices import Array
from benchmarks.timing import Run, best_in_turns
from dasklinalg import eager

_Spoilers = Mapping[str, Callable[[Array], Array]]

_STACK_SPOILERS: _Spoilers = {
    "30 % NaN matrices": lambda a: matrices.with_gaps(a, 0.3, (len(a), 1, 1)),
    "rank-deficient matrices": matrices.rank_deficient,
    "graded matrices": matrices.graded,
}
_DESIGN_SPOILERS: _Spoilers = {
    "a line in calendar years": lambda a: matrices.with_powers_of_years(a, 1),
    "a parabola in calendar years": lambda a: matrices.with_powers_of_years(a, 2),
    "a repeated column": lambda a: a[:, [0, *range(a.shape[1] - 1)]],
}

_IN_UNITS = ("solve", "inv", "det", "lu_factor", "lu_solve")
_DECADES = 2, 6
#: The matrices, and their factors from the random units of rows and of columns.
_UNITS: Mapping[str, tuple[Callable[..., Array], Callable[[Array, Array], Array]]] = {
    "rows": (matrices.gaussian, lambda rows, _: rows),
    "columns": (matrices.gaussian, lambda _, columns: columns.mT),
    "both": (matrices.gaussian, lambda rows, columns: rows * columns.mT),
    "covariances": (matrices.positive_definite, lambda rows, _: rows * rows.mT),
}


def dirty(cases: list[Case], sizes: list[int], dtypes: list[str], effort: Effort) -> str:
    squares = [case for case in cases if not case.only_shape]
    parts = [_stack_tables(squares, sizes, dtype, effort) for dtype in dtypes if squares]
    parts += [_design_table(case, dtypes, effort) for case in cases if case.only_shape]
    return "\n".join(parts)


def _stack_tables(cases: list[Case], sizes: list[int], dtype: str, effort: Effort) -> str:
    ratios = {
        case.name: [_slowdowns(case, (n, n), dtype, _STACK_SPOILERS, effort) for n in sizes]
        for case in cases
    }
    parts = []
    for kind in _STACK_SPOILERS:
        rows = [
            [name, *(marked(cell[kind], cell[kind] > targets.DIRTY_OVER_CLEAN) for cell in row)]
            for name, row in ratios.items()
        ]
        parts.append(
            f"### {dtype}: time with {kind} over clean time (at most {targets.DIRTY_OVER_CLEAN})\n"
        )
        parts.append(table(["n", *map(str, sizes)], rows))
    return "\n".join(parts)


def _design_table(case: Case, dtypes: list[str], effort: Effort) -> str:
    assert case.only_shape
    cells = [_slowdowns(case, case.only_shape, dtype, _DESIGN_SPOILERS, effort) for dtype in dtypes]
    rows = [[kind, *(figure(cell[kind]) for cell in cells)] for kind in _DESIGN_SPOILERS]
    heading = f"### {case.name} {shape_label(*case.only_shape)}: time over that of a random design"
    return f"{heading}\n\n{table(['design with', *dtypes], rows)}"


def _slowdowns(
    case: Case, shape: tuple[int, int], dtype: str, spoilers: _Spoilers, effort: Effort
) -> dict[str, float]:
    clean, *others = stacks.make_pool(case, shape, dtype)

    pools = {"clean": clean} | {kind: spoil(clean) for kind, spoil in spoilers.items()}
    stacked = {
        kind: stacks.as_dask(effort.make_blocks((a, *others), shape, dtype))
        for kind, a in pools.items()
    }

    def run(operands: Sequence[da.Array]) -> object:
        return dask.persist(*case(*operands, on_error="nan"))

    runs = [partial(run, operands) for operands in stacked.values()]
    best = dict(zip(stacked, best_in_turns(runs, effort.budget), strict=True))
    return {kind: best[kind] / best["clean"] for kind in spoilers}


def units(words: Sequence[str], sizes: list[int], effort: Effort) -> str:
    """Eager calls in single precision, each beside the same matrices without their units."""
    rows, names = [], [name for name in _IN_UNITS if any(word in name for word in words)]
    for name, n in itertools.product(names, sizes):
        shape = max(1, int(effort.block_bytes) // (16 * n * n)), n, n
        plain = {kind: make(shape, "float32") for kind, (make, _) in _UNITS.items()}
        cells = [[f"{name} {n}, 1e±{decades}"] for decades in _DECADES]
        for kind, (_, scale) in _UNITS.items():
            powers = np.random.default_rng(5).uniform(-1, 1, (2, *shape[:2], 1))
            scaled = [plain[kind] * scale(*10 ** (decades * powers)) for decades in _DECADES]
            runs = [_call(name, a.astype("float32")) for a in (plain[kind], *scaled)]
            clean, *times = best_in_turns(runs, effort.budget / 4)
            for row, seconds in zip(cells, times, strict=True):
                row.append(marked(seconds / clean, seconds / clean > targets.UNITS_OVER_CLEAN))
        rows += cells
    heading = f"float32: time in mixed units over clean time (at most {targets.UNITS_OVER_CLEAN})"
    return f"### {heading}\n\n{table(['Units of', *_UNITS], rows)}"


def _call(name: str, a: Array) -> Run:
    first = tuple(eager.lu_factor(a)) if name == "lu_solve" else a
    sides = [a[:, :, :1].copy()] if name.endswith("solve") else []
    return partial(getattr(eager, name), first, *sides, on_error="nan")
