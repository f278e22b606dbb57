"""Holding some of the results of a launch against the same kernel on the CPU.

The driver compiles our kernels, and may do so wrongly. An item tests only the path that it takes,
so a kernel is trusted for good only if it has one path, and ordinary items have gone along it.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

import numpy as np

from dasklinalg._codegen.lanes.fallback import UNFINISHED
from dasklinalg._codegen.llvm.cpu import host
from dasklinalg._common.devices import Array, to_host
from dasklinalg._common.errors import IN_DOUBT, TooSlow
from dasklinalg._ir.graph import Graph
from dasklinalg._ir.program import Program
from dasklinalg._runtime.backends import simd
from dasklinalg._runtime.backends.cuda.device import cupy

#: How many are spread over the first launch, which follows a compile, and over a later one.
_SPREAD_AT_FIRST, _SPREAD_LATER = 4096, 16
#: Of the largest entry, in roundings, where the CPU cannot fuse products and sums as a GPU does.
_UNFUSED_SLACK = 64


def agrees_with_the_cpu(
    program: Program, operands: Sequence[Array], results: Sequence[Array], is_first: bool
) -> bool | None:
    """None if these items agree, but do not vouch for all others.

    The CPU runs the same arithmetic, so even ill-determined results must come out alike.
    """
    rows = _sample([*operands, *results], _SPREAD_AT_FIRST if is_first else _SPREAD_LATER)
    given = [to_host(x if len(x) == 1 else x[rows]) for x in operands]
    *found, codes = (to_host(result[rows]) for result in results)
    if program.has_wrong_pivots(given):
        return None
    *expected, expected_codes = (np.empty_like(x) for x in (*found, codes))
    kernel = simd.Kernel(program, simd.tuning.target(has_slow_divider=False))
    try:
        kernel.run(given, expected, expected_codes)
    except TooSlow:
        return None
    is_finished = expected_codes != UNFINISHED
    if (codes != expected_codes)[is_finished].any():
        return False
    # What a first pass leaves of an item in doubt means nothing, and is replaced.
    is_final = is_finished & (expected_codes != IN_DOUBT)
    if not all(_close(x[is_final], y[is_final]) for x, y in zip(found, expected, strict=True)):
        return False
    if _has_paths(program.as_traced):
        return None
    is_ordinary = expected_codes == 0
    for x in (x for x in given if x.ndim > 1 and x.dtype.kind in "fc"):
        is_ordinary &= (np.isfinite(x) & (x != 0)).reshape(len(x), -1).all(axis=1)
    outcomes = (x[is_ordinary & np.isfinite(x).reshape(len(x), -1).all(axis=1)] for x in expected)
    return any((x != x[:1]).any() for x in outcomes) or None


def _sample(stacks: Sequence[Array], spread: int) -> Array:
    """The rows of evenly spread items, and of those that stand out, as a lake does in land."""
    count = len(stacks[-1])
    rows = cupy().asarray(np.linspace(0, count - 1, min(count, spread), dtype=np.int64))
    if count <= spread:
        return rows
    return cupy().concatenate([rows, _standing_out([x for x in stacks if len(x) > 1])])


def _standing_out(stacks: Sequence[Array]) -> Array:
    """For each stack, the items whose sum is least, greatest and not finite.

    They are found together, since each launch takes longer than its work.
    """
    xp = cupy()
    sums = xp.empty((len(stacks), len(stacks[0])), np.float64)
    for number, x in enumerate(stacks):
        sums[number] = (x if x.ndim == 1 else x.reshape(len(x), -1).sum(axis=1)).real
    is_finite = xp.isfinite(sums)
    least, greatest = xp.where(is_finite, sums, np.inf), xp.where(is_finite, sums, -np.inf)
    return xp.concatenate([least.argmin(axis=1), greatest.argmax(axis=1), is_finite.argmin(axis=1)])


@functools.lru_cache(maxsize=256)
def _has_paths(graph: Graph) -> bool:
    """Whether the data choose how any output is worked out, other than inside an operation."""
    needed = set(graph.results[:-1])
    for number in reversed(range(len(graph.steps))):
        if number in needed:
            needed.update(graph.steps[number].inputs)
    return any(graph.steps[i].kind in ("where", "put", "branch", "loop") for i in needed)


def _close(found: np.ndarray, expected: np.ndarray) -> bool:
    """Each entry by its own size, since the outputs of a function need not be of one scale."""
    if found.dtype.kind not in "fc":
        return bool((found == expected).all())
    if np.array_equal(found, expected):
        return True
    eps = np.finfo(found.dtype).eps
    with np.errstate(all="ignore"):
        sizes = np.where(np.isfinite(expected), abs(expected), 0)
        allowed = sizes * eps**0.5
        if not host().has_fma:
            largest = sizes.max(axis=tuple(range(1, found.ndim)), keepdims=True, initial=0)
            allowed = allowed + largest * (_UNFUSED_SLACK * eps)
        is_near = abs(found - expected) <= allowed
    return bool((is_near | (found == expected) | np.isnan(found) & np.isnan(expected)).all())
