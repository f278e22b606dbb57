"""Matrices without rows or without columns, which no library routine has to see."""

from __future__ import annotations

from dasklinalg._codegen.arrays.arithmetic import identity_like
from dasklinalg._codegen.arrays.slab import Slab


def empty_matrices(slab: Slab) -> None:
    for field in slab.problem.operands:
        if not field.axes:
            slab.report_non_finite(slab.xp.isnan(slab.operands[field.name]))
        elif field.kind != "index":
            slab.read(field.name)
    for field, output in zip(slab.problem.outputs, slab.outputs, strict=True):
        if field.kind == "index":
            output[...] = slab.xp.arange(output.shape[1])
        elif field.is_unit_if_empty:
            output[...] = identity_like(output) if field.axes else 1
        else:
            output[...] = 0
