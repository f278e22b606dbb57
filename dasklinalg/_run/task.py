"""The function of every task, which an eager call runs too."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._backends import Codes
from dasklinalg._devices import Array, array_module, on_device, to_host
from dasklinalg._errors import BackendError
from dasklinalg._inputs.wrappers import plain_block
from dasklinalg._language.expansion import expanded
from dasklinalg._language.graph import Step
from dasklinalg._language.program import Program
from dasklinalg._language.shapes import Operand
from dasklinalg._metering import metered
from dasklinalg._run.chooser import choose_backend, choose_cpu, load_backend, log_fallback
from dasklinalg._run.failures import Failures, raise_failures
from dasklinalg._run.slabs import solve_block


class OperandLayout(NamedTuple):
    name: str
    #: The core shape as the caller gave it: a vector lacks its unit axis.
    core: tuple[int, ...]
    #: For each batch axis of the call, whether the operand has it rather than broadcasts along it.
    spans: tuple[bool, ...]


class OutputLayout(NamedTuple):
    """An output as the caller gets it."""

    name: str
    core: tuple[int, ...]
    dtype: np.dtype[Any]


_INFO = OutputLayout("info", (), np.dtype(np.int32))


@dataclass(frozen=True, eq=False)
class BlockTask:
    """Maps one block of each operand to a tuple of result blocks, or to the only one."""

    #: The name of the public function, for messages.
    function: str
    program: Program
    operands: tuple[OperandLayout, ...]
    outputs: tuple[OutputLayout, ...]
    #: None if nothing is raised.
    failures: Failures | None
    return_info: bool
    backend: str
    sizes_known: bool

    @classmethod
    def of(
        cls,
        function: str,
        program: Program,
        operands: Sequence[Operand],
        batch: tuple[Any, ...],
        outputs: tuple[OutputLayout, ...],
        failures: Failures | None,
        policy: Any,
    ) -> BlockTask:
        layouts = tuple(OperandLayout(x.field.name, x.core, x.spans(batch)) for x in operands)
        return cls(
            *(function, program, layouts, outputs, failures, policy.return_info, policy.backend),
            sizes_known=not any(map(math.isnan, batch)),
        )

    def __dask_tokenize__(self) -> str:
        return repr(self)

    @property
    def results(self) -> tuple[OutputLayout, ...]:
        return (*self.outputs, _INFO) if self.return_info else self.outputs

    def __call__(
        self, place: tuple[slice, ...] | None, *blocks: Any, into: Sequence[np.ndarray] = ()
    ) -> Any:
        """Run one block.

        ``place`` starts at the block's origin, as `raise_failures` takes it, and may be None where
        that is zero or not needed. ``into`` may give the memory for the results.
        """
        arrays = list(map(self._normalized, self.program.operands, self.operands, blocks))
        batch = self._common_batch(arrays)
        (*outputs, info), codes = self._solve(arrays, batch, into)

        if self.failures and self.failures.may_be_among(codes):
            origin = tuple(axis.start for axis in place) if place else (0,) * len(batch)
            raise_failures(self.function, self.failures, info, origin, self.sizes_known)
        # Indexing by () makes a NumPy scalar of an array without axes, as NumPy's functions give.
        results = tuple(
            array.reshape(batch + layout.core)[()]
            for layout, array in zip(self.results, (*outputs, info), strict=False)
        )
        return results if len(results) > 1 else results[0]

    def _normalized(self, step: Step, layout: OperandLayout, block: Any) -> Array:
        """A view of the block with every batch axis of the call, and the program's core shape."""
        # Blockwise wraps a block in one list for each core axis.
        while isinstance(block, list):
            (block,) = block
        block = plain_block(block)

        # Back ends work on raw memory, so a dask array that misstates its blocks must stop here.
        own_ndim = block.ndim - len(layout.core)
        if not 0 <= own_ndim <= len(layout.spans) or block.shape[own_ndim:] != layout.core:
            raise ValueError(
                f"{self.function}: a block of {layout.name} has shape {block.shape}, "
                f"but its dask array promised a shape that ends in {layout.core}"
            )
        if not np.can_cast(block.dtype, step.dtype, "same_kind"):
            raise TypeError(
                f"{self.function}: a block of {layout.name} has dtype {block.dtype}, "
                "which is not what its dask array promised"
            )
        if step.dtype.kind == "b" and np.ma.is_masked(block):
            raise ValueError(
                f"{self.function}: {layout.name} holds masked booleans, which cannot become NaN. "
                "Fill them, or convert them with astype(float)."
            )
        padding = (1,) * (len(layout.spans) - own_ndim)
        return block.reshape(padding + block.shape[:own_ndim] + step.shape)

    def _common_batch(self, arrays: Sequence[Array]) -> tuple[int, ...]:
        """The block's batch shape. Only what broadcast when the graph was built does so now."""
        pairs = list(zip(arrays, self.operands, strict=True))
        batch = []
        for axis in range(len(self.operands[0].spans)):
            lengths = {array.shape[axis] for array, layout in pairs if layout.spans[axis]}
            broadcast = {array.shape[axis] for array, layout in pairs if not layout.spans[axis]}
            if len(lengths) != 1 or broadcast - {1}:
                shapes = ", ".join(f"{layout.name} {array.shape}" for array, layout in pairs)
                raise ValueError(
                    f"{self.function}: blocks disagree along batch axis {axis}: {shapes}. Operands "
                    "of unknown size must be selected alike; or call compute_chunk_sizes() first."
                )
            batch.append(lengths.pop())
        return tuple(batch)

    def _solve(
        self, arrays: Sequence[Array], batch: tuple[int, ...], into: Sequence[np.ndarray]
    ) -> tuple[Sequence[Array], Codes]:
        """The outputs and info, on the device if any operand is, and the kinds of code."""
        xp, program, count = array_module(*arrays), expanded(self.program), math.prod(batch)
        shared = frozenset(i for i, x in enumerate(arrays) if math.prod(x.shape[: len(batch)]) == 1)
        name = choose_backend(self.backend, self.function, program, count, xp is not np, shared)
        if name == "cuda":
            try:
                return self._solve_on(name, xp, arrays, batch, into)
            except (BackendError, MemoryError) as error:
                is_ours = isinstance(error, BackendError)
                fault = BackendError(
                    str(error) if is_ours else "the GPU is out of memory for a block"
                )
                if self.backend != "auto":
                    raise fault from error
                log_fallback(fault)
            name = choose_cpu(program, count)
        results, codes = self._solve_on(name, np, list(map(to_host, arrays)), batch, into)
        with contextlib.suppress(MemoryError):  # A full device leaves them on the host.
            results = list(map(xp.asarray, results))
        return results, codes

    def _solve_on(
        self,
        backend: str,
        xp: Any,
        arrays: Sequence[Array],
        batch: tuple[int, ...],
        into: Sequence[np.ndarray],
    ) -> tuple[Sequence[Array], Codes]:
        # A GPU checks those that it holds as it loads them, which spares it a wait.
        if not all(on_device(x) and x.dtype == np.int32 for x in arrays if x.dtype.kind in "iu"):
            self.program.check_pivots(arrays)
        shapes = [batch + step.shape for step in self.program.outputs]
        layouts = zip((*shapes, batch), (*self.outputs, _INFO), strict=True)
        results = [
            into[number].reshape(shape) if number < len(into) else xp.empty(shape, layout.dtype)
            for number, (shape, layout) in enumerate(layouts)
        ]
        if 0 in batch:
            return results, Codes(0)
        with metered(backend, math.prod(batch)):
            return results, solve_block(load_backend(backend), self.program, arrays, results)
