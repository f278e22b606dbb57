"""Matrices without rows or without columns, which no library routine has to see."""

from __future__ import annotations

from dasklinalg._backends.recipes.arrays import identity_like
from dasklinalg._backends.recipes.slab import Slab
from dasklinalg._problem import Problem

_ORTHOGONAL = ("U", "Vh", "Q", "P")
_EMPTY_PRODUCTS = ("det", "sign")


def is_empty(problem: Problem) -> bool:
    # Rows without columns still leave residuals, and can be omitted.
    axes = "m" if problem.name == "lstsq" else "mn"
    return any(problem.sizes.get(axis) == 0 for axis in axes)


def empty_matrices(slab: Slab) -> None:
    for field in slab.problem.operands:
        if not field.axes:
            slab.read_tolerance(field.name)
        elif field.kind != "index":
            slab.read(field.name)
    for field, output in zip(slab.problem.outputs, slab.outputs, strict=True):
        if field.kind == "index":
            output[...] = slab.xp.arange(output.shape[1])
        elif field.name in _ORTHOGONAL:
            output[...] = identity_like(output)
        else:
            output[...] = 1 if field.name in _EMPTY_PRODUCTS else 0
