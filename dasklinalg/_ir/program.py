"""What a back end is asked to run: a graph, with the constants that it was traced with."""

from __future__ import annotations

import functools
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dasklinalg._common.errors import PivotError
from dasklinalg._ir.graph import Graph, Step, bytes_of

#: Slabs are sized for factorizations, whose temporaries take about this many times their bytes.
_TEMPORARIES = 3


@dataclass(frozen=True, eq=False, repr=False)
class Program:
    """The same for every block of a call."""

    name: str
    graph: Graph
    #: Values that may change without changing the graph, and so without a new kernel.
    constants: tuple[np.ndarray[Any, Any], ...] = ()
    #: Whether this is one operation, whose kernel should serve all but the smallest sizes.
    is_one_operation: bool = False
    #: The graph with its calls, if this one has their definitions in their place.
    unexpanded: Graph | None = None

    def expanded_to(self, graph: Graph, further_constants: tuple[Any, ...]) -> Program:
        constants = self.constants + further_constants
        return replace(self, graph=graph, constants=constants, unexpanded=self.as_traced)

    @property
    def as_traced(self) -> Graph:
        return self.unexpanded or self.graph

    def __repr__(self) -> str:
        values = hashlib.sha256()
        for constant in self.constants:
            values.update(np.ascontiguousarray(constant).data)
        return f"Program({self.name}, {self.graph}, {values.hexdigest()})"

    @property
    def operands(self) -> tuple[Step, ...]:
        return self.graph.operands

    @property
    def outputs(self) -> tuple[Step, ...]:
        return self.graph.outputs

    @property
    def item_bytes(self) -> int:
        """What the operands and outputs of one item take."""
        return bytes_of((*self.operands, *self.outputs))

    @property
    def order(self) -> int:
        """The shorter side of the largest matrix, on which the work per byte depends."""
        steps = self.operands[:1] if self.is_one_operation else self.graph.every_step()
        return max((min(step.shape[-2:]) for step in steps if len(step.shape) > 1), default=1)

    @property
    def pivots(self) -> frozenset[int]:
        """The operands that hold pivots. A vectorized function checks its own in its graph."""
        if not self.is_one_operation:
            return frozenset()
        return frozenset(step.detail for step in self.operands if step.dtype.kind == "i")

    def has_wrong_pivots(self, operands: Sequence[Any]) -> bool:
        """A back end would follow those out of the matrix's memory."""
        pivots = (operands[number] for number in self.pivots)
        return any(
            np.ma.is_masked(x) or (x.size and ((x < 0) | (x >= self.operands[0].shape[0])).any())
            for x in pivots
        )

    def check_pivots(self, operands: Sequence[Any]) -> None:
        if self.has_wrong_pivots(operands):
            raise PivotError(
                f"{self.name}: pivots must be row numbers from 0 to "
                f"{self.operands[0].shape[0] - 1}, as lu_factor gives them"
            )


@functools.lru_cache(maxsize=256)
def slab_bytes(graph: Graph, shared: frozenset[int] = frozenset()) -> int:
    """What one item adds to a slab: its operands and outputs, unless its steps take far more."""
    varying = (step for step in graph.operands if step.detail not in shared)
    return max(bytes_of((*varying, *graph.outputs)), graph.peak_bytes(shared) // _TEMPORARIES)
