"""What a back end is asked to run: a graph, with the constants that it was traced with."""

from __future__ import annotations

import hashlib
import pickle
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np

from dasklinalg._common.errors import PivotError
from dasklinalg._ir.callbacks import Routine
from dasklinalg._ir.graph import Graph, Step, bytes_of


@dataclass(frozen=True, eq=False, repr=False)
class Program:
    """The same for every block of a call."""

    name: str
    graph: Graph
    #: Values that may change without changing the graph, and so without a new kernel.
    constants: tuple[np.ndarray[Any, Any], ...] = ()
    #: The function of each callback step, by its number. They too need no new kernel.
    callbacks: tuple[Callable[..., None], ...] = ()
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
        return f"Program({self.name}, {self.graph}, {values.hexdigest()}, {self.callbacks})"

    @cached_property
    def identity(self) -> str:
        """For dask's keys. Two callbacks may look alike in all that we could hash, yet differ.

        It is no part of the text, by which two traces of one function are compared.
        """
        return "" if all(isinstance(x, Routine) for x in self.callbacks) else uuid.uuid4().hex

    def __getstate__(self) -> dict[str, Any]:
        """Dask would bury the error of a callback that cannot be pickled, so the task raises it."""
        names = {x.number: x.name for x in self.graph.callbacks}
        # The graph may have dropped the steps of some.
        used = tuple(x if i in names else None for i, x in enumerate(self.callbacks))
        if not isinstance(sent := _pickled(used), bytes):
            culprits = (names[i] for i in names if not isinstance(_pickled(used[i]), bytes))
            sent = (
                f"{self.name} cannot be sent to another process, because its callback "
                f"{next(culprits, 'function')} cannot be pickled ({sent}). Compute it with "
                "scheduler='threads', or make that callback of what can be pickled or imported. A "
                "ufunc of np.frompyfunc never can be: vectorize its function, and call that with "
                "backend='python'."
            )
        return {**vars(self), "callbacks": sent}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if isinstance(state["callbacks"], str):
            raise TypeError(state["callbacks"])
        vars(self).update(state, callbacks=pickle.loads(state["callbacks"]))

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
    def title(self) -> str:
        """What its kernels are filed under. The name of a user's function changes no code."""
        return call.name if (call := self.as_traced.sole_call) else "vectorized"

    @cached_property
    def pivots(self) -> frozenset[int]:
        return self.as_traced.pivots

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


def _pickled(value: Any) -> bytes | str:
    """Or else the reason why it cannot be."""
    try:
        return cloudpickle.dumps(value)
    except Exception as error:  # An object may raise anything.
        return f"{type(error).__name__}: {error}"
