"""A large operand that all blocks share, in the form that back ends take without a copy.

An array that a worker has received lies wherever the message put it, which need not be aligned.
"""

from __future__ import annotations

import weakref
from typing import Any

import numpy as np

_LEAST_BYTES = 1 << 16
#: By the identity of a block, for as long as it lives.
_copies: dict[int, np.ndarray] = {}


def in_working_form(block: Any) -> Any:
    """Only for a worker's blocks, which nobody may write to."""
    # Blockwise wraps a block in one list for each core axis.
    if isinstance(block, list):
        return list(map(in_working_form, block))
    if type(block) is not np.ndarray or block.nbytes < _LEAST_BYTES or not block.flags.forc:
        return block
    if block.flags.aligned and block.flags.c_contiguous:
        return block
    if (copy := _copies.get(id(block))) is None:
        copy = _copies.setdefault(id(block), block.copy("C"))
        weakref.finalize(block, _copies.pop, id(block), None)
    return copy
