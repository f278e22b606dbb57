"""The blocks that a task is given, checked against what their dask arrays promised."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._common.devices import Array
from dasklinalg._inputs.wrappers import plain_block
from dasklinalg._ir.graph import Step
from dasklinalg._ir.program import Program


class OperandLayout(NamedTuple):
    name: str
    #: The core shape as the caller gave it: a vector lacks its unit axis.
    core: tuple[int, ...]
    #: For each batch axis of the call, whether the operand has it rather than broadcasts along it.
    spans: tuple[bool, ...]


def checked_blocks(
    function: str, program: Program, layouts: Sequence[OperandLayout], blocks: Sequence[Any]
) -> tuple[list[Array], tuple[int, ...]]:
    """Views of the operands and then of any mask, and the batch shape to which they broadcast."""
    arrays = [
        _normalized(function, step, layout, block, step.detail in program.pivots)
        for step, layout, block in zip(program.operands, layouts, blocks, strict=False)
    ]
    if len(blocks) > len(arrays):
        arrays.append(_checked(function, layouts[-1], blocks[-1], np.dtype(bool), "safe"))
    return arrays, _common_batch(function, layouts, arrays)


def _normalized(
    function: str, step: Step, layout: OperandLayout, block: Any, holds_pivots: bool
) -> Array:
    """A view of the block with every batch axis of the call, and the program's core shape."""
    is_exact = step.dtype.kind in "biu" and not holds_pivots
    if is_exact and type(block) is int:
        # A plain number has lost its dtype on the way into the task.
        block = np.asarray(block, step.dtype)
    block = _checked(function, layout, block, step.dtype, "safe" if is_exact else "same_kind")
    if is_exact and np.ma.is_masked(block):
        is_boolean = block.dtype.kind == "b"
        kind = "booleans" if is_boolean else "integers that its array did not declare"
        raise ValueError(
            f"{function}: {layout.name} holds masked {kind}, which cannot become NaN. "
            "Fill them, or convert them with astype(float)."
        )
    return block.reshape(block.shape[: len(layout.spans)] + step.shape)


def _checked(
    function: str, layout: OperandLayout, block: Any, dtype: np.dtype[Any], casting: Any
) -> Array:
    """A view of the block with every batch axis of the call."""
    # Blockwise wraps a block in one list for each core axis.
    while isinstance(block, list):
        (block,) = block
    block = plain_block(block)

    # Back ends work on raw memory, so a dask array that misstates its blocks must stop here.
    own_ndim = block.ndim - len(layout.core)
    if not 0 <= own_ndim <= len(layout.spans) or block.shape[own_ndim:] != layout.core:
        raise ValueError(
            f"{function}: a block of {layout.name} has shape {block.shape}, "
            f"but its dask array promised a shape that ends in {layout.core}"
        )
    if not np.can_cast(block.dtype, dtype, casting):
        raise TypeError(
            f"{function}: a block of {layout.name} has dtype {block.dtype}, "
            "which is not what its dask array promised"
        )
    return block.reshape((1,) * (len(layout.spans) - own_ndim) + block.shape)


def _common_batch(
    function: str, layouts: Sequence[OperandLayout], arrays: Sequence[Array]
) -> tuple[int, ...]:
    """The block's batch shape. Only what broadcast when the graph was built does so now."""
    pairs = list(zip(arrays, layouts, strict=True))
    batch = []
    for axis in range(len(layouts[0].spans)):
        lengths = {array.shape[axis] for array, layout in pairs if layout.spans[axis]}
        broadcast = {array.shape[axis] for array, layout in pairs if not layout.spans[axis]}
        if len(lengths) != 1 or broadcast - {1}:
            shapes = ", ".join(f"{layout.name} {array.shape}" for array, layout in pairs)
            raise ValueError(
                f"{function}: blocks disagree along batch axis {axis}: {shapes}. Operands "
                "of unknown size must be selected alike; or call compute_chunk_sizes() first."
            )
        batch.append(lengths.pop())
    return tuple(batch)
