"""The function of every task, which an eager call runs too."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from dasklinalg._common.devices import Array, array_module, on_device, to_host
from dasklinalg._common.errors import NON_FINITE, BackendError, TooSlow
from dasklinalg._common.metering import metered
from dasklinalg._frontend.tracers.failure import fill_value
from dasklinalg._ir.callbacks import keeping_errors
from dasklinalg._ir.program import Program
from dasklinalg._ir.shapes import Operand
from dasklinalg._runtime.backends import Codes, shared_among
from dasklinalg._runtime.blocks import OperandLayout, checked_blocks
from dasklinalg._runtime.chooser import Request, load_backend
from dasklinalg._runtime.executable import Executable
from dasklinalg._runtime.failures import Failures, raise_failures
from dasklinalg._runtime.masks import chosen_by, solve_chosen
from dasklinalg._runtime.origins import running_block
from dasklinalg._runtime.slabs import is_ready, solve_block, solve_whole


class OutputLayout(NamedTuple):
    """An output as the caller gets it."""

    name: str
    core: tuple[int, ...]
    dtype: np.dtype[Any]
    #: Of a vectorized function's integers: their fill, if it can mean nothing but a gap.
    gap_marker: int | None = None
    #: Whether its function can leave an item without a result, and not raise.
    may_be_filled: bool = False


class Block(NamedTuple):
    """What one task works on."""

    #: Views of the operands that broadcast to the batch.
    arrays: Sequence[Array]
    batch: tuple[int, ...]
    #: As `raise_failures` takes it.
    origin: tuple[int, ...]
    #: Which items are wanted, or None for all.
    chosen: np.ndarray | None
    #: The array module of the results: that of the device, if any operand is there.
    xp: Any
    #: Memory for the first of the results.
    into: Sequence[np.ndarray]
    #: From an earlier block of the same form.
    kept: Executable | None = None


_INFO = OutputLayout("info", (), np.dtype(np.int32))


@dataclass(frozen=True, eq=False)
class BlockTask:
    """Maps one block of each operand to a tuple of result blocks, or to the only one."""

    #: The name of the public function, for messages.
    function: str
    program: Program
    #: Those of the program, and then perhaps the mask of the items that are wanted.
    operands: tuple[OperandLayout, ...]
    outputs: tuple[OutputLayout, ...]
    failures: Failures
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
        failures: Failures,
        policy: Any,
    ) -> Self:
        layouts = tuple(OperandLayout(x.field.name, x.core, x.spans(batch)) for x in operands)
        return cls(
            *(function, program, layouts, outputs, failures, policy.return_info, policy.backend),
            sizes_known=not any(map(math.isnan, batch)),
        )

    def __dask_tokenize__(self) -> str:
        return repr(self) + self.program.identity

    @property
    def nbytes(self) -> int:
        """About what it holds of the user's data."""
        held = *self.program.constants, *self.program.callbacks
        return sum(getattr(x, "nbytes", 0) for x in held)

    @cached_property
    def _rooms(self) -> list[tuple[tuple[int, ...], np.dtype[Any]]]:
        """For the outputs and info: the program's core shapes, in the caller's dtypes."""
        pairs = zip(self.program.outputs, self.outputs, strict=True)
        return [*((step.shape, layout.dtype) for step, layout in pairs), ((), _INFO.dtype)]

    @cached_property
    def results(self) -> tuple[OutputLayout, ...]:
        return (*self.outputs, _INFO) if self.return_info else self.outputs

    def __call__(
        self, place: tuple[slice, ...] | None, *blocks: Any, into: Sequence[np.ndarray] = ()
    ) -> Any:
        """Run one block.

        ``place`` starts at the block's origin, as `raise_failures` takes it, and may be None where
        that is zero or not needed. ``into`` may give the memory for the results.
        """
        return self._results(self._block(place, blocks, into))

    def prepared(self, *blocks: Any) -> Executable:
        """What would run these blocks."""
        return self._executable(self._block(None, blocks, ()))

    def kept_for(self, arrays: Sequence[Any]) -> Executable | None:
        """The executable to `repeat`, if it is worth keeping for arrays like these."""
        pairs = zip(self.outputs, self.program.outputs, strict=True)
        is_converted = any(layout.dtype != step.dtype for layout, step in pairs)
        plain = array_module(*arrays).ndarray
        if is_converted or any(type(x) is not plain for x in arrays):
            return None
        executable = self.prepared(*arrays)
        return executable if executable.keep() else None

    def repeat(self, kept: Executable, arrays: Sequence[np.ndarray]) -> Any:
        """Run plain arrays like those that an executable was prepared for, which need no checks."""
        xp = array_module(arrays[0]) if kept.is_resident else np
        views = list(map(xp.ndarray.reshape, arrays, kept.shapes))
        return self._results(Block(views, kept.batch, (0,) * len(kept.batch), None, xp, (), kept))

    def _block(
        self, place: tuple[slice, ...] | None, blocks: Sequence[Any], into: Sequence[np.ndarray]
    ) -> Block:
        every, batch = checked_blocks(self.function, self.program, self.operands, blocks)
        arrays = every[: len(self.program.operands)]
        origin = tuple(axis.start for axis in place) if place else (0,) * len(batch)
        chosen = chosen_by(every[-1], batch) if len(every) > len(arrays) else None
        return Block(arrays, batch, origin, chosen, array_module(*every), into)

    def _results(self, block: Block) -> Any:
        try:
            arrays = self._run(block)
        except RuntimeError as error:
            if block.xp is not np:
                load_backend("cuda").device.check_context(error)
            raise
        # Indexing by () makes a NumPy scalar of an array without axes, as NumPy's functions give.
        pairs = zip(self.results, arrays, strict=False)
        results = [array.reshape(block.batch + layout.core)[()] for layout, array in pairs]
        return tuple(results) if len(results) > 1 else results[0]

    def _run(self, block: Block) -> Sequence[Array]:
        """The outputs and info."""
        raised: Sequence[Exception] = ()
        if self.program.callbacks:
            with keeping_errors() as raised, running_block(block.origin):
                results, codes = self._solve(block)
        else:
            results, codes = self._solve(block)
        if codes and self.failures.may_be_among(codes):
            raise_failures(
                self.function, self.failures, results, block.origin, self.sizes_known, raised
            )
        return results

    def _executable(self, block: Block) -> Executable:
        # A mask has no say in the choice of the back end, so that it changes no bit.
        shapes, batch = [x.shape for x in block.arrays], block.batch
        shared = shared_among(shape[: len(batch)] for shape in shapes)
        request = Request(self.function, self.backend, block.xp is not np, math.prod(batch), shared)
        return Executable(request, self.program, shapes, batch)

    def _solve(self, block: Block) -> tuple[Sequence[Array], Codes]:
        """The outputs and info, and the kinds of code."""
        executable = block.kept or self._executable(block)
        while True:
            try:
                if block.xp is np or executable.choice.backend == "cuda":
                    return self._solve_with(executable, block)
                on_host = block._replace(arrays=list(map(to_host, block.arrays)), xp=np)
                results, codes = self._solve_with(executable, on_host)
                with contextlib.suppress(MemoryError):  # A full device leaves them on the host.
                    results = list(map(block.xp.asarray, results))
                return results, codes
            except (BackendError, MemoryError, TooSlow) as error:
                executable = executable.falling_back(error)

    def _solve_with(self, executable: Executable, block: Block) -> tuple[Sequence[Array], Codes]:
        arrays, batch, _, chosen, xp, into, _ = block
        # A GPU checks those that it holds as it loads them, which spares it a wait.
        for number in self.program.pivots:
            if not (on_device(arrays[number]) and arrays[number].dtype == np.int32):
                self.program.check_pivots(arrays)
        results = [
            into[number].reshape(batch + core)
            if number < len(into)
            else xp.empty(batch + core, dtype)
            for number, (core, dtype) in enumerate(self._rooms)
        ]
        if executable.is_kept and executable.is_small and xp is np:
            return results, solve_whole(executable, arrays, results)
        if 0 in batch:
            return results, Codes(0)
        if chosen is None:
            # Slabs only bound the copies, and planning them takes as long as megabytes of `det`.
            pairs = zip(arrays, self.program.operands, strict=True)
            is_whole = executable.is_kept and all(is_ready(x, y.dtype) for x, y in pairs)
            solve = solve_whole if is_whole else solve_block
            with metered(executable.choice.backend, executable.count):
                return results, solve(executable, arrays, results)
        # Codes that nobody asked for are read only for failures, which missing data can be.
        fills = [
            *(fill_value(x.dtype) if x.gap_marker is None else x.gap_marker for x in self.outputs),
            NON_FINITE if self.return_info else 0,
        ]
        with metered(executable.choice.backend, int(np.count_nonzero(chosen))):
            return results, solve_chosen(executable, arrays, results, chosen, fills)
