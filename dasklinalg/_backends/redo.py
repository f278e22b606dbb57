"""Taking some of a slab's matrices through a second solver."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from dasklinalg._backends import Array, Solver
from dasklinalg._devices import array_module
from dasklinalg._problem import Problem

#: The chosen matrices are copied out and back in pieces that stay in the cache.
_PIECE_BYTES = 1 << 21


class Converter:
    """Gives operands the dtypes of a problem, and keeps one that is shared the same object."""

    def __init__(self, problem: Problem) -> None:
        self._dtypes = {field.name: problem.dtype_of(field) for field in problem.operands}
        self._lone: dict[str, tuple[Array, Array]] = {}

    def __call__(self, operands: Mapping[str, Array]) -> dict[str, Array]:
        return {name: self._converted(name, operand) for name, operand in operands.items()}

    def _converted(self, name: str, operand: Array) -> Array:
        if operand.dtype == self._dtypes[name]:
            return operand
        if name in self._lone and self._lone[name][0] is operand:
            return self._lone[name][1]
        with np.errstate(all="ignore"):
            converted = operand.astype(self._dtypes[name])
        if len(operand) == 1:
            self._lone[name] = operand, converted
        return converted


class Redo:
    """Wraps a solver of ``problem``, which may be in a wider precision than the slabs."""

    def __init__(self, problem: Problem, solve: Solver) -> None:
        self._problem, self._solve, self._convert = problem, solve, Converter(problem)

    def __call__(
        self, chosen: Array, operands: Mapping[str, Array], outputs: Sequence[Array], info: Array
    ) -> None:
        """Replace the outputs and codes of the matrices where ``chosen`` holds."""
        problem, xp = self._problem, array_module(info)
        places = xp.arange(len(info))[chosen]
        varying = (field for field in problem.operands if len(operands[field.name]) > 1)
        step = max(1, _PIECE_BYTES // problem.bytes_of(*varying, *problem.outputs))
        for start in range(0, len(places), step):
            span = slice(start, start + step)
            count = len(places[span])
            # When all are chosen, a slice spares the copy that indexing by places makes.
            piece: Array = span if len(places) == len(info) else places[span]
            gathered = {name: x if len(x) == 1 else x[piece] for name, x in operands.items()}
            redone = [
                xp.empty((count, *problem.shape_of(field)), problem.dtype_of(field))
                for field in problem.outputs
            ]
            codes = xp.empty(count, info.dtype)
            self._solve(self._convert(gathered), redone, codes)
            with np.errstate(all="ignore"):
                for destination, result in zip((*outputs, info), (*redone, codes), strict=True):
                    destination[piece] = result
