"""One slab's operands, outputs and info codes, as a recipe sees them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from dasklinalg._codegen.arrays.arithmetic import identity_like, is_complex, nan_of, real_dtype
from dasklinalg._codegen.arrays.library import Library
from dasklinalg._common.devices import Array
from dasklinalg._common.errors import IN_DOUBT, NON_FINITE
from dasklinalg._ir.operations import Problem

T = TypeVar("T")

#: How much of the diagonal belongs to a triangle.
Diagonal = Literal["whole", "real", "none"]

#: Larger triangle masks take one byte per entry, which is slower to apply but saves memory.
_WIDE_MASK_ENTRIES = 1 << 20


class Screened(NamedTuple):
    """An operand whose non-finite matrices have been reported and replaced."""

    values: Array
    largest: Array


class Remembered(NamedTuple):
    operands: list[Array]
    value: Any
    codes: list[Array]


class Slab:
    def __init__(
        self,
        problem: Problem,
        library: Library,
        memory: dict[Hashable, Remembered],
        operands: Mapping[str, Array],
        outputs: Sequence[Array],
    ) -> None:
        self.problem = problem
        self.options = problem.options
        self.library = library
        self.xp: Any = library.xp
        self.operands = operands
        self.outputs = outputs
        self._memory = memory
        self._codes: list[Array] = []
        self._lost_columns: Array | None = None

    def once(self, key: Hashable, names: Sequence[str], compute: Callable[[], T]) -> T:
        """``compute()``, reused with its codes while the block shares the named operands."""
        operands = [self.operands[name] for name in names]
        if any(len(operand) > 1 for operand in operands):
            return compute()
        known = self._memory.pop(key, None)
        if known and all(old is new for old, new in zip(known.operands, operands, strict=True)):
            self._codes += known.codes
        else:
            del known
            start = len(self._codes)
            known = Remembered(operands, compute(), self._codes[start:])
        self._memory[key] = known
        return known.value

    def report(self, codes: Array) -> None:
        """A matrix keeps the first code that it gets."""
        self._codes.append(codes)

    def report_non_finite(self, mask: Array) -> None:
        self._codes.append(mask.astype(np.int32) * NON_FINITE)

    def doubt(self, mask: Array) -> None:
        """Leave these matrices to the second pass, unless they have a code."""
        self._codes.append(mask.astype(np.int32) * IN_DOUBT)

    def codes(self) -> Array:
        """Each matrix's code so far."""
        merged = self._codes[0] if self._codes else self.xp.zeros(1, np.int32)
        for codes in self._codes[1:]:
            merged = self.xp.where((merged == 0) | (codes == NON_FINITE), codes, merged)
        return merged

    def measure(self, values: Array) -> Screened:
        """For an intermediate result, which is no reason to report non-finite input."""
        return Screened(values, self.library.largest_part(values))

    def screen(self, values: Array) -> Screened:
        largest = self.library.largest_part(values)
        finite = self.xp.isfinite(largest)
        if finite.all():
            return Screened(values, largest)
        self.report_non_finite(~finite)
        harmless = self.library.empty(values.shape, values.dtype)
        harmless[...] = values
        harmless[~finite] = identity_like(values) if values.ndim == 3 else 1
        return Screened(harmless, self.xp.where(finite, largest, 1))

    def read(self, name: str) -> Screened:
        return self.once(("read", name), [name], lambda: self.screen(self.operands[name]))

    def read_sides(self, name: str) -> Screened:
        """Right sides. One that is not finite is replaced, and its column of the output blanked."""
        b = self.operands[name]
        if b.shape[2] < 2:
            return self.read(name)
        sides = self.measure(b)
        if self.xp.isfinite(sides.largest).all():
            return sides
        lost = self._lost_columns = ~self.xp.isfinite(b).all(axis=1, keepdims=True)
        self.report_non_finite(lost.all(axis=(1, 2)))
        return self.measure(self.xp.where(lost, 0, b))

    def read_triangle(
        self, name: str, lower: bool, diagonal: Diagonal, out: Array | None = None
    ) -> Screened:
        """A fresh copy of one triangle of an operand, with zeros for the rest."""
        return self.screen(self.triangle(self.operands[name], lower, diagonal, out))

    def triangle(
        self, a: Array, lower: bool, diagonal: Diagonal = "whole", out: Array | None = None
    ) -> Array:
        """Zero all but one triangle. A bit mask does so faster than a select, NaN included."""
        out = self.library.empty(a.shape, a.dtype) if out is None else out
        if not a.flags.c_contiguous:
            self.library.assign(out, a)
            a = out
        bits = np.dtype(f"i{real_dtype(a).itemsize}")
        key = ("mask", a.shape[1:], lower, diagonal)
        mask = self.once(key, [], lambda: self._triangle_mask(a, lower, diagonal, bits))
        self.xp.bitwise_and(a.view(bits), mask, out=out.view(bits))
        return out

    def _triangle_mask(self, a: Array, lower: bool, diagonal: Diagonal, bits: Any) -> Array:
        """Made on the host, which spares a device a dozen launches."""
        _, m, n = a.shape
        rows, columns = np.arange(m)[:, None], np.arange(n)
        mask = np.empty((m, n, 1 + is_complex(a)), bits if m * n <= _WIDE_MASK_ENTRIES else np.int8)
        major, minor = (rows, columns) if lower else (columns, rows)
        mask[:, :, -1] = major >= minor if diagonal == "whole" else major > minor
        mask[:, :, 0] = major > minor if diagonal == "none" else major >= minor
        return self.xp.asarray(np.negative(mask, out=mask).reshape(m, -1))

    def store(self, *results: Array) -> None:
        for output, result in zip(self.outputs, results, strict=True):
            if output.ndim == 3:
                self.library.assign(output, result)
            else:
                output[...] = result

    def finish(self, info: Array) -> None:
        """Write the codes, and blank the outputs of the matrices that failed."""
        xp = self.xp
        info[...] = self.codes()
        failed = info < 0 if self.problem.allows_singular else info != 0
        if (lost := self._lost_columns) is not None:
            xp.copyto(self.outputs[0], nan_of(self.outputs[0]), where=lost)
            info[...] = xp.where((info == 0) & lost.any(axis=(1, 2)), NON_FINITE, info)
        if not failed.any():
            return
        for field, output in zip(self.problem.outputs, self.outputs, strict=True):
            if field.kind == "index":
                output[failed] = xp.arange(output.shape[1], dtype=output.dtype)
            elif field.kind == "count":
                output[failed] = -1
            else:
                output[failed] = nan_of(output)
