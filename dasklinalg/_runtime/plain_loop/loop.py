"""The ``python`` back end: a plain loop over the user's function."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dasklinalg._common.devices import Array, to_host
from dasklinalg._common.errors import NON_FINITE, BatchError
from dasklinalg._common.interrupts import stop_if_abandoned
from dasklinalg._common.metering import metered
from dasklinalg._frontend.tracers.gap_rules import Gapped
from dasklinalg._runtime.plain_loop.closures import Closure
from dasklinalg._runtime.plain_loop.gaps import with_gaps
from dasklinalg._runtime.plain_loop.integers import widening
from dasklinalg._runtime.plain_loop.returns import Returns
from dasklinalg._runtime.plain_loop.turns import Turn, first_code, running_turn, users_line
from dasklinalg._runtime.task import Block, BlockTask, check_unmasked

#: A loop that is going to raise stops once it has this many to list.
_MOST_FAILURES = 100


@dataclass(frozen=True)
class PlainLoop:
    name: str
    #: For each operand, its core shape and the dtype that the function sees.
    operands: tuple[tuple[tuple[int, ...], np.dtype[Any]], ...]
    #: The core axes of each output, by the signature.
    outputs: Sequence[tuple[str, ...]]
    #: The lengths of core axes, as far as they are known.
    sizes: Mapping[str, int]
    raises: bool
    #: The numbers of the operands that may be masked.
    masked: tuple[int, ...]

    def returns(self, batch: tuple[int, ...], names: Sequence[str] = ()) -> Returns:
        return Returns(self.name, self.outputs, self.sizes, batch, names)

    def matrices(
        self, arrays: Sequence[Array], batch: tuple[int, ...]
    ) -> Callable[[tuple[int, ...]], list[Any]]:
        """What gives the function's own copy of the operands at a batch index."""
        sources = []
        for number, (array, (core, dtype)) in enumerate(zip(arrays, self.operands, strict=True), 1):
            array, mask = to_host(array), None
            if dtype.kind in "biu":
                check_unmasked(self.name, f"operand {number}", array)
            elif np.ma.is_masked(array):
                mask = np.broadcast_to(array.mask, batch + core)
            sources.append((np.broadcast_to(np.asarray(array), batch + core), mask, dtype))

        def at(index: tuple[int, ...]) -> list[Any]:
            copies = []
            for number, (data, mask, dtype) in enumerate(sources):
                copy = np.array(data[index], dtype, order="C")
                if mask is not None:
                    np.copyto(copy, np.nan, where=mask[index])
                if number in self.masked and dtype.kind in "fc" and (copy.ndim or np.isnan(copy)):
                    copies.append(with_gaps(copy, Gapped(True)))
                else:
                    copies.append(widening(copy if copy.ndim else copy[()]))
            return copies

        return at

    def run(
        self, function: Callable[..., Any], block: Block, returns: Returns, sizes_known: bool
    ) -> np.ndarray:
        """Add the outputs to ``returns``, and give the info codes."""
        matrices = self.matrices(block.arrays, block.batch)
        info = np.full(block.batch, NON_FINITE, np.int32)
        failed: list[tuple[int, ...]] = []
        first_error = None
        with metered("python") as tally:
            for index in _chosen_indices(block):
                stop_if_abandoned()
                turn = Turn()
                turn.run(function, matrices(index))
                info[index] = turn.code
                tally.matrices += 1
                if turn.has_returned:
                    returns.add(index, turn.returned)
                elif turn.error is not None and self.raises:
                    first_error = first_error if failed else turn.error
                    failed.append(index)
                    if len(failed) == _MOST_FAILURES:
                        break
        enclosing = running_turn() if self.raises else None
        if first_error is not None:
            error = self._error(failed, first_error, block.origin, sizes_known)
            if enclosing:
                enclosing.note_failure(error, int(info[failed[0]]))
            raise error from first_error
        if enclosing:
            enclosing.note(first_code(info if block.chosen is None else info[block.chosen]))
        return info

    def _error(
        self,
        failed: list[tuple[int, ...]],
        cause: Exception,
        origin: tuple[int, ...],
        sizes_known: bool,
    ) -> BatchError:
        if sizes_known:
            failed = [tuple(int(i + j) for i, j in zip(x, origin, strict=True)) for x in failed]
            place = f" at batch index {failed[0]}" if origin else ""
        else:
            place = f" at index {failed[0]} within block {origin} (chunk sizes are unknown)"
        # The error of an inner call ends with the same advice.
        text = str(cause).partition(" Pass on_error=")[0].rstrip(".")
        at_least = "At least " * (len(failed) == _MOST_FAILURES)
        others = f" {at_least}{len(failed) - 1} more in the same block failed." * (len(failed) > 1)
        return BatchError(
            f"{self.name} failed{place}, at {users_line(cause)}: {type(cause).__name__}"
            f"{': ' * bool(text)}{text}.{others} Pass on_error='nan' to get NaN for such matrices, "
            "or return_info=True to get a code for each as well.",
            failed,
        )


def _chosen_indices(block: Block) -> Iterator[tuple[int, ...]]:
    if block.chosen is None:
        return np.ndindex(block.batch)
    return (tuple(index.tolist()) for index in np.argwhere(block.chosen))


@dataclass(frozen=True, eq=False)
class LoopTask(BlockTask):
    """Its program is never run. It has the operands and outputs, by which chunks are planned."""

    loop: PlainLoop
    closure: Closure

    @property
    def nbytes(self) -> int:
        return self.closure.nbytes

    def _run(self, block: Block) -> Sequence[Array]:
        returns = self.loop.returns(block.batch, [output.name for output in self.outputs])
        info = self.loop.run(self.closure.for_block(block.origin), block, returns, self.sizes_known)
        results = [*returns.arrays(self.outputs), info]
        for memory, result in zip(block.into, results, strict=False):
            memory[...] = result
        return list(map(block.xp.asarray, results))
