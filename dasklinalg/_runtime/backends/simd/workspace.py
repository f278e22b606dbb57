"""How much memory a kernel takes for each lane."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import numpy as np

from dasklinalg._codegen.lanes.arrays import Workspace
from dasklinalg._codegen.lanes.callbacks import calling_back
from dasklinalg._codegen.lanes.entries import Unread
from dasklinalg._codegen.lanes.numbers import Format, using
from dasklinalg._codegen.lanes.sharing import GraphCode, constant_addresses
from dasklinalg._codegen.lanes.sizes import Sizes
from dasklinalg._codegen.llvm.builder import Integer, Size, known, trace
from dasklinalg._ir.graph import Graph


def _nothing(*arguments: object) -> None:
    pass


@functools.lru_cache(maxsize=256)
def lane_bytes(graph: Graph, shared: frozenset[int]) -> int:
    """Only the lowering knows which steps fuse and which memory it uses again. So this writes the
    code of one lane, and compiles nothing."""
    used: list[Size] = []

    def body(arguments: Iterator[Integer]) -> Size:
        anywhere = next(arguments)
        workspace = Workspace(anywhere)
        addresses = constant_addresses(graph, anywhere) | dict.fromkeys(shared, anywhere)
        operands = {
            number: Unread(step.shape, step.dtype, _nothing)
            for number, step in enumerate(graph.operands)
            if number not in shared
        }
        with using(Format(np.dtype(np.float64), 1)), calling_back(_nothing):
            GraphCode(graph, workspace, Sizes({}), addresses, anywhere != 0).pack(operands, True)
        used.append(workspace.bytes_used)
        return 0

    trace(body)
    return known(used[0]) or 0
