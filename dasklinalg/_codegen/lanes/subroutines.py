"""A large step that a graph takes many times, as in an unrolled iteration, is compiled once."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from dasklinalg._codegen.lanes.arrays import Workspace
from dasklinalg._codegen.lanes.entries import Entries, Stored, held
from dasklinalg._codegen.lanes.fallback import collecting_unfinished, fall_back
from dasklinalg._codegen.lanes.sizes import Sizes
from dasklinalg._codegen.lanes.storage import Storage
from dasklinalg._codegen.llvm.builder import Integer, Size, at_entry, known, subroutine, when
from dasklinalg._ir.graph import Step

_BOOL = np.dtype(bool)


class Subroutine:
    """Operands and results lie in the caller's arrays, and the rest in a workspace of its own."""

    def __init__(
        self,
        storage: Storage,
        step: Step,
        inputs: Sequence[Entries],
        trace: Callable[[Storage, Sequence[Entries]], Sequence[Entries]],
    ) -> None:
        self._storage, symbols = storage, storage.sizes.symbols
        self._results = [(step.shape, step.dtype)]
        if step.kind == "call":
            problem = step.detail
            self._results[:0] = [
                (problem.shape_of(f), problem.dtype_of(f)) for f in problem.outputs
            ]
        self._results.append(((), _BOOL))
        layouts = [*((x.shape, x.dtype) for x in inputs), *self._results]
        used: list[Size] = []

        def body(arguments: Iterator[Integer]) -> Size:
            """Without a workspace, it only returns the bytes that it needs."""
            address = next(arguments)
            own = Storage(
                Workspace(address), Sizes({length: next(arguments) for length in symbols})
            )
            for _ in when(address != 0):
                arrays = []
                for (shape, dtype), place in zip(layouts, arguments, strict=True):
                    array = own.workspace.laid_over(
                        place.pointer(), own.sizes.loops(shape), dtype.kind == "c"
                    )
                    arrays.append(Stored(shape, dtype, array))
                *targets, flag = arrays[len(inputs) :]
                with collecting_unfinished() as unfinished:
                    for target, result in zip(
                        targets, trace(own, arrays[: len(inputs)]), strict=True
                    ):
                        own.fill(target, result)
                own.fill(flag, held(unfinished.value, _BOOL))
            used.append(own.workspace.bytes_used)
            return used[0]

        self._function = subroutine(body, 1 + len(symbols) + len(layouts))
        with at_entry():
            # The choice of the lane count needs the size before anything is compiled.
            size: Size | None = known(used[0])
            if size is None:
                size = self._function(0, *symbols.values(), *[0] * len(layouts))
            self._workspace = storage.workspace.reserve(size)

    def __call__(self, inputs: Sequence[Entries]) -> list[Entries]:
        storage = self._storage
        operands = [storage.stored(storage.whole(x)) for x in inputs]
        *results, unfinished = (storage.empty(*layout) for layout in self._results)
        places = [Integer.address_of(x.array.memory) for x in (*operands, *results, unfinished)]
        self._function(self._workspace, *storage.sizes.symbols.values(), *places)
        fall_back(unfinished.at(()))
        return list(results)
