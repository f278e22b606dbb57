"""Repeating a small eager call, whose way to the kernel would take longer than the kernel."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from dasklinalg._common.errors import TooSlow
from dasklinalg._frontend.tracers.expansion import expanded
from dasklinalg._ir.program import Program
from dasklinalg._runtime.backends import Codes
from dasklinalg._runtime.chooser import choose_backend, load_backend
from dasklinalg._runtime.task import BlockTask

#: These bound the workspace that is kept, and the work that is lost if the long way is needed.
_MOST_ITEM_BYTES = 1 << 13
MOST_BYTES = 1 << 21
#: The same for a vectorized function, whose operands say little about either.
_MOST_PEAK_BYTES, _MOST_ITEMS = 1 << 16, 256

#: Those of recent calls, since checking a call takes longer than a small one runs.
_recent: dict[Hashable, Shortcut] = {}
_MOST_RECENT = 128


def recalled(key: Hashable) -> Shortcut | None:
    """The key must hold all that the task depends on, with the operands' shapes and dtypes."""
    return _recent.get(key)


def remembered(key: Hashable, shortcut: Shortcut) -> Shortcut:
    if len(_recent) >= _MOST_RECENT:
        _recent.clear()
    _recent[key] = shortcut
    return shortcut


def _is_small(program: Program, count: int) -> bool:
    if program.is_one_operation:
        return program.item_bytes <= _MOST_ITEM_BYTES
    return count <= _MOST_ITEMS and program.graph.peak_bytes() <= _MOST_PEAK_BYTES


class Shortcut:
    """A task for operands like those that it was made for, which tries a ``simd`` kernel first."""

    def __init__(self, task: BlockTask, arrays: Sequence[Any]) -> None:
        self.task, self._program = task, expanded(task.program)
        pairs = zip(arrays, task.operands, strict=True)
        batches = [x.shape[: x.ndim - len(layout.core)] for x, layout in pairs]
        batch, program = np.broadcast_shapes(*batches), self._program
        self._count = count = math.prod(batch)
        steps = zip(batches, program.operands, strict=True)
        self._operands = [((math.prod(own), *step.shape), step.dtype) for own, step in steps]
        self._outputs = [((count, *step.shape), step.dtype) for step in program.outputs]
        self._shapes = [batch + result.core for result in task.results]
        shared = frozenset(i for i, (shape, _) in enumerate(self._operands) if shape[0] == 1)
        #: Those that no thread is using.
        self._kernels: list[Any] = []
        self._applies = (
            0 < count * program.item_bytes <= MOST_BYTES
            and _is_small(program, count)
            and all(shape[0] in (1, count) for shape, _ in self._operands)
            and not program.pivots
            and [result.dtype for result in task.outputs] == [x.dtype for x in program.outputs]
            and choose_backend(task.backend, task.function, program, count, False, shared) == "simd"
        )

    def __call__(self, place: None, *arrays: Any) -> Any:
        results = self._straight(arrays)
        if results is None:
            return self.task(place, *arrays)
        return tuple(results) if len(results) > 1 else results[0]

    def _straight(self, arrays: Sequence[Any]) -> list[Any] | None:
        """The results, or None if the task itself has to run."""
        if not self._applies or any(type(x) is not np.ndarray for x in arrays):
            return None
        operands = []
        for x, (shape, dtype) in zip(arrays, self._operands, strict=True):
            if x.dtype != dtype or not x.flags.carray:
                with np.errstate(over="ignore"):
                    x = np.array(x, dtype, order="C")
            operands.append(x.reshape(shape))
        outputs = [np.empty(*layout) for layout in self._outputs]
        info = np.empty(self._count, np.int32)
        try:
            kernel = self._kernels.pop()
        except IndexError:
            kernel = load_backend("simd").Kernel(self._program)
        try:
            codes, any_unfinished = kernel.run(operands, outputs, info)
        except TooSlow:
            self._applies = False
            return None
        self._kernels.append(kernel)
        if any_unfinished or (codes and self._needs_more(codes)):
            return None
        results = zip((*outputs, info), self._shapes, strict=False)
        return [x.reshape(shape) if shape else x.reshape(shape)[()] for x, shape in results]

    def _needs_more(self, codes: Codes) -> bool:
        failures = self.task.failures
        return Codes.DOUBT in codes or bool(failures and failures.may_be_among(codes))
