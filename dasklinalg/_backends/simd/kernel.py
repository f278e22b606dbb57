"""A kernel: one operation's program in a loop over packs, compiled for a class of sizes."""

from __future__ import annotations

import functools
import struct
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dasklinalg import _operations
from dasklinalg._backends import cutoffs, typed
from dasklinalg._backends.jit import compiled
from dasklinalg._backends.jit.tracing import (
    Cell,
    Integer,
    Size,
    at_run_time,
    choose,
    smaller,
    span,
)
from dasklinalg._backends.simd import tuning
from dasklinalg._backends.simd.arrays import Workspace
from dasklinalg._backends.simd.lanes import Format, using
from dasklinalg._backends.simd.pack import INFO, Pack
from dasklinalg._backends.simd.programs import PROGRAMS
from dasklinalg._problem import Problem

_SOURCES = (
    Path(__file__).parent,
    *(Path(str(module.__file__)) for module in (_operations, cutoffs, typed)),
)


def _split_options(options: Mapping[str, Any]) -> tuple[dict[str, Any], int]:
    """The options that shape the code, and as an integer the one that is passed at run time."""
    fixed = dict(options)
    if "rcond" in fixed:
        return fixed, struct.unpack("q", struct.pack("d", fixed.pop("rcond")))[0]
    if "exponent" in fixed:
        fixed["exponent"] = int(np.sign(options["exponent"]))
        return fixed, abs(options["exponent"])
    return fixed, 0


class Kernel:
    """The compiled code for a problem, with a workspace of its own."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._axes = sorted(problem.sizes)
        self._fixed_sizes = tuning.fixed_sizes(problem)
        self._format = Format(np.finfo(problem.dtype).dtype, tuning.lane_count(problem))
        self.lane_count = self._format.count
        options, parameter = _split_options(problem.options)
        variant = (
            problem.given,
            sorted(options.items()),
            problem.dtype.name,
            sorted(self._fixed_sizes.items()),
            self._axes,
            problem.sizes.get("m", np.inf) < problem.sizes.get("n", 0),
            self.lane_count,
        )
        function = compiled(f"{problem.name} {variant}", _SOURCES, self._body)
        self._call = functools.partial(function, parameter, *(problem.sizes[a] for a in self._axes))

        vector_bytes = self.lane_count * self._format.dtype.itemsize
        no_arrays = [0] * 2 * (len(problem.operands) + len(problem.outputs) + 1)
        self._memory = np.empty((self._call(0, 0, *no_arrays) + 1) * vector_bytes, np.uint8)
        self._workspace = self._memory.ctypes.data + -self._memory.ctypes.data % vector_bytes

    def run(
        self,
        operands: Mapping[str, NDArray[Any]],
        outputs: Sequence[NDArray[Any]],
        info: NDArray[np.int32],
    ) -> bool:
        """Work through at least one whole pack, and tell whether any lane is unfinished.

        An operand of one pack's length serves every pack.
        """
        arrays = [*(operands[field.name] for field in self._problem.operands), *outputs, info]
        places = []
        for array in arrays:
            places += [array.ctypes.data, array[0].nbytes if len(array) == len(info) else 0]
        return bool(self._call(len(info), self._workspace, *places))

    def _body(self, arguments: Iterator[Integer]) -> Size:
        """Without matrices, the compiled function returns the vectors of workspace it needs."""
        problem = self._problem
        parameter = next(arguments)
        sizes: dict[str, Size] = {axis: next(arguments) for axis in self._axes}
        sizes |= self._fixed_sizes
        count, workspace = next(arguments), Workspace(next(arguments))
        fields = (*problem.operands, *problem.outputs, INFO)
        places = [(next(arguments), next(arguments)) for _ in fields]

        any_unfinished = Cell(at_run_time(0))
        with using(self._format):
            for start in span(0, count, self.lane_count):
                # A partial pack at the end moves back over matrices that are already done.
                first = at_run_time(smaller(start, count - self.lane_count))
                addresses = [address + stride * first for address, stride in places]
                is_new = [(first == 0) | (stride != 0) for _, stride in places]
                pack = Pack(problem, sizes, parameter, workspace, addresses, is_new)
                PROGRAMS[problem.name](pack)
                seen = choose(pack.unfinished.any(), 1, any_unfinished.value)
                any_unfinished.value = at_run_time(seen)
        return choose(count == 0, workspace.vectors_used, any_unfinished.value)
