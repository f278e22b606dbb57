"""Taking some of a slab's items through a second solver."""

from __future__ import annotations

from collections.abc import Sequence

from dasklinalg._common.devices import Array, array_module, on_device
from dasklinalg._ir.costs import slab_bytes
from dasklinalg._ir.program import Program
from dasklinalg._runtime.backends import Codes, Solver, shared_among

#: The chosen items are copied out and back in pieces that stay in the cache.
_PIECE_BYTES = 1 << 21
#: On a GPU, each piece costs several launches and waits.
_DEVICE_PIECE_BYTES = 1 << 26


def redo(
    program: Program,
    solve: Solver,
    chosen: Array,
    operands: Sequence[Array],
    outputs: Sequence[Array],
    info: Array,
) -> Codes:
    """Replace the outputs and codes of the items where ``chosen`` holds. Returns their kinds."""
    xp, results = array_module(info), (*outputs, info)
    places, kinds = xp.flatnonzero(chosen), Codes(0)
    shared = shared_among(x.shape[:1] for x in operands)
    piece_bytes = _DEVICE_PIECE_BYTES if on_device(info) else _PIECE_BYTES
    step = max(1, piece_bytes // slab_bytes(program.graph, shared))
    for start in range(0, len(places), step):
        span = slice(start, start + step)
        # When all are chosen, a slice spares the copy that indexing by places makes.
        piece: Array = span if len(places) == len(info) else places[span]
        gathered = [x if len(x) == 1 else xp.ascontiguousarray(x[piece]) for x in operands]
        *redone, codes = (xp.empty((len(places[span]), *x.shape[1:]), x.dtype) for x in results)
        found = solve(gathered, redone, codes)
        kinds |= Codes.ANY if found is None else found
        for destination, result in zip(results, (*redone, codes), strict=True):
            destination[piece] = result
    return kinds
