"""One pack of matrices as a primitive's recipe sees it: operands in, verdicts and outputs out."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from llvmlite import ir

from dasklinalg._codegen.lanes.algorithms.norms import largest_part
from dasklinalg._codegen.lanes.arrays import LaneArray, Workspace
from dasklinalg._codegen.lanes.entries import (
    Computed,
    Entries,
    Spare,
    Stored,
    Unread,
    Watcher,
    blanking,
    held,
)
from dasklinalg._codegen.lanes.fallback import fall_back, is_out_of_range
from dasklinalg._codegen.lanes.integers import LaneInteger
from dasklinalg._codegen.lanes.numbers import (
    Complex,
    Mask,
    Number,
    Real,
    lanes,
    larger_magnitude,
    real,
    using,
    where,
)
from dasklinalg._codegen.llvm.builder import Cell, Flag, Size, builder, span, when
from dasklinalg._common.errors import IN_DOUBT, NON_FINITE
from dasklinalg._ir.operations import Field, Problem

_CODE = np.dtype(np.int32)


class Pack:
    def __init__(
        self,
        problem: Problem,
        sizes: Mapping[str, Size],
        workspace: Workspace,
        operands: Sequence[Entries],
        is_new: Sequence[Flag | bool],
    ) -> None:
        """``is_new`` says of each operand whether it may differ from that of the pack before."""
        self.options, self.given, self.is_wide = problem.options, problem.given, problem.is_wide
        self.problem, self.sizes, self._workspace = problem, sizes, workspace
        self._fields = dict(zip(problem.given, problem.operands, strict=True))
        self._operands = dict(zip(problem.given, operands, strict=True))
        self._is_new = dict(zip(problem.given, is_new, strict=True))
        self._non_finite = Cell(Mask.none())
        self._incomplete = Cell(Mask.none())
        self._unfinished = Cell(Mask.none())
        self._code = Cell(real(0))
        self._loaded: set[str] = set()
        #: The outputs and then the info code, once they are written.
        self.results: list[Entries] = []

    def _shape(self, field: Field) -> tuple[Size, ...]:
        return tuple(self.sizes[axis] for axis in field.axes)

    def load(self, name: str, *watchers: Watcher) -> LaneArray:
        """An operand to overwrite, not yet screened. Indices come as reals.

        Once it is overwritten, it cannot be loaded again.
        """
        operand, shape = self._operands[name], self._shape(self._fields[name])
        if isinstance(operand, Spare):
            array = replace(operand.array, shape=shape)
            for watch in watchers:
                for entry in array:
                    for part in entry.parts:
                        watch(Real(part))
            return array
        if name in self._loaded and isinstance(operand, Unread):
            # Else LLVM would keep the first copy for this rare branch, at a cost to every pack.
            builder().asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], True)
        self._loaded.add(name)
        array = self._workspace.empty(shape, operand.dtype.kind == "c")
        if operand.dtype.kind != "i":
            operand.copy_into(array, *watchers)
            return array
        for index in array.indices():
            array[index] = operand.at(index).as_real(is_signed=True)
        return array

    def view(self, name: str) -> LaneArray:
        """An operand that is only read, which may spare the copy."""
        operand = self._operands[name]
        if isinstance(operand, Stored) and operand.finish is None:
            return replace(operand.array, shape=self._shape(self._fields[name]))
        return self.load(name)

    def read(self, name: str, *watchers: Watcher) -> tuple[LaneArray, Real]:
        """An operand that is screened as it is loaded, and its largest real or imaginary part."""
        array, largest = self._measured(name, *watchers)
        return array, self.screened(largest)

    def read_sides(self, name: str) -> LaneArray:
        """Right sides, screened and in range. One that is not finite becomes all NaN."""
        if self.problem.sizes["r"] == 1:
            b, of_all = self.read(name)
            self.require_range(of_all)
            return b
        b, of_all = self._measured(name)
        largest, nan = Cell(of_all), Complex(math.nan, math.nan) if b.is_complex else math.nan
        self._incomplete.value = ~(of_all < math.inf)
        for _ in when(self._incomplete.value.any()):
            largest.value = real(-1)
            for j in span(b.columns):
                own = largest_part(b[:, j])
                largest.value = where((own < math.inf) & (own > largest.value), own, largest.value)
                for i in span(b.rows):
                    b[i, j] = where(own < math.inf, b[i, j], nan)
            self._non_finite.value |= largest.value < 0
        self.require_range(largest.value)
        return b

    def _measured(self, name: str, *watchers: Watcher) -> tuple[LaneArray, Real]:
        """An operand, not yet screened, and its largest real or imaginary part."""
        largest = Cell(real(0))

        def watch(scalar: Real) -> None:
            largest.value = larger_magnitude(largest.value, scalar)

        return self.load(name, watch, *watchers), largest.value

    def screen_lower(self, array: LaneArray, diagonal: Literal["read", "real", "unread"]) -> Real:
        """Mark the lanes with NaN or Inf in the lower triangle, and return its largest part."""
        largest = Cell(real(0))
        for i in span(array.rows):
            largest.value = larger_magnitude(largest.value, largest_part(array[i, :i]))
            if diagonal != "unread":
                entry = array[i, i].real if diagonal == "real" else array[i, i]
                largest.value = larger_magnitude(largest.value, entry)
        return self.screened(largest.value)

    def screened(self, largest: Real) -> Real:
        """Mark the lanes with NaN or Inf, by the largest part of an operand."""
        self._non_finite.value |= ~(largest < math.inf)
        return largest

    def report(self, mask: Mask, code: Real | Size) -> None:
        """Give these lanes an info code, unless they have one."""
        self._code.value = where(mask & (self._code.value == 0), code, self._code.value)

    def doubt(self, mask: Mask) -> None:
        """Leave these lanes to the second pass, unless they have a code."""
        self.report(mask, IN_DOUBT)

    def fall_back(self, mask: Mask) -> None:
        self._unfinished.value |= mask

    def require_range(self, magnitude: Real, smallest: float | None = None) -> None:
        self.fall_back(is_out_of_range(magnitude, smallest))

    def is_shared(self, name: str) -> bool:
        return self._is_new[name] is not True

    def if_new(self, name: str) -> Iterator[None]:
        """``for _ in pack.if_new(...)`` skips its body while this operand stays the same.

        It must come first in a recipe. What it leaves in arrays and cells is kept from pack to
        pack, and so are its verdicts.
        """
        verdicts: list[Cell[Number]] = [self._non_finite, self._unfinished, self._code]
        kept = []
        for _ in when(self._is_new[name]):
            yield
            kept = [Cell(verdict.value) for verdict in verdicts]
        for verdict, copy in zip(verdicts, kept, strict=True):
            verdict.value = copy.value

    def only_for(self, mask: Mask) -> Iterator[None]:
        """Likewise if no lane is among these. The others get no code from it, nor fall back."""
        for _ in when(mask.any()):
            code, unfinished = self._code.value, self._unfinished.value
            yield
            self._code.value = where(mask, self._code.value, code)
            self._unfinished.value = unfinished | (self._unfinished.value & mask)

    def compacted(self, name: str, array: LaneArray) -> LaneArray:
        """What follows from a shared operand alone takes less cache with one scalar per entry."""
        if not self.is_shared(name):
            return array
        compact = self._workspace.shared(array.shape, array.is_complex)
        compact[:] = array
        return compact

    @property
    def code(self) -> Real:
        return self._code.value

    def write(self, *results: LaneArray | Number, fills: bool = True) -> None:
        """Set the outputs, which with ``fills`` are NaN or the identity where a lane has failed."""
        non_finite = failed = self._non_finite.value
        if not self.problem.allows_singular:
            failed |= self.code > 0
        for field, result in zip(self.problem.outputs, results, strict=True):
            output = self._output(field, result, failed if fills else None)
            self.results.append(output)
        is_incomplete = self._incomplete.value & (self.code == 0)
        info = where(non_finite | is_incomplete, NON_FINITE, self.code)
        self.results.append(held(LaneInteger.of_whole_real(info, _CODE), _CODE))
        fall_back(self._unfinished.value & ~non_finite & (self.code != IN_DOUBT))

    def _output(self, field: Field, result: LaneArray | Number, failed: Mask | None) -> Entries:
        shape, dtype = self.problem.shape_of(field), self.problem.dtype_of(field)
        finish = None if failed is None else blanking(failed)
        if not isinstance(result, LaneArray):
            parts = [finish(Real(part)).ir for part in result.parts] if finish else result.parts
            return held(type(result).from_parts(parts), dtype)
        if field.kind != "index":
            return Stored(shape, dtype, result, finish=finish)
        assert failed is not None
        form, indices = lanes(), result

        def entry(index: tuple[Size, ...]) -> LaneInteger:
            with using(form):
                return LaneInteger.of_whole_real(where(failed, index[0], indices[index]), dtype)

        return Computed(shape, dtype, entry)
