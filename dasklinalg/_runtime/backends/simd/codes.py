"""What compiled code returns: which kinds of info code it has written."""

from __future__ import annotations

import functools

import numpy as np

from dasklinalg._codegen.lanes.fallback import UNFINISHED
from dasklinalg._codegen.lanes.integers import LaneInteger
from dasklinalg._codegen.llvm.builder import Cell, Integer, choose, when
from dasklinalg._common.errors import IN_DOUBT, NON_FINITE
from dasklinalg._runtime.backends import Codes

CODE = np.dtype(np.int32)

#: Beside the bits of `Codes`.
_ANY_UNFINISHED = Codes.ANY.value + 1


def note_kinds(kinds: Cell[Integer], codes: LaneInteger) -> None:
    for _ in when(codes.compared("!=", 0).any()):
        for bit, mask in (
            (Codes.POSITIVE.value, codes.compared(">", 0)),
            (Codes.MISSING.value, codes.compared("==", NON_FINITE)),
            (Codes.DOUBT.value, codes.compared("==", IN_DOUBT)),
            (_ANY_UNFINISHED, codes.compared("==", UNFINISHED)),
        ):
            kinds.value |= choose(mask.any(), bit, 0)


@functools.cache
def noted_kinds(bits: int) -> tuple[Codes, bool]:
    """The kinds, and whether any item is unfinished."""
    return Codes(bits % _ANY_UNFINISHED), bits >= _ANY_UNFINISHED
