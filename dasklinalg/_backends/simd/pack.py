"""One pack of matrices as an operation's program sees it: operands in, verdicts and outputs out."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from dasklinalg._backends.jit.tracing import Cell, Flag, Integer, Size, span, when
from dasklinalg._backends.simd.algorithms.norms import largest_part
from dasklinalg._backends.simd.arrays import Array, Workspace
from dasklinalg._backends.simd.lanes import (
    Mask,
    Number,
    Real,
    lanes,
    larger_magnitude,
    real,
    where,
)
from dasklinalg._backends.simd.packing import Finish, Watcher, deinterleave, interleave
from dasklinalg._errors import NON_FINITE
from dasklinalg._operations import Field
from dasklinalg._problem import Problem

#: The info code of a lane that the kernel leaves to LAPACK. It never leaves this back end.
UNFINISHED = -2
INFO = Field("info", "", "index")


class Pack:
    def __init__(
        self,
        problem: Problem,
        sizes: Mapping[str, Size],
        parameter: Integer,
        workspace: Workspace,
        addresses: Sequence[Integer],
        is_new: Sequence[Flag],
    ) -> None:
        """``addresses`` and ``is_new`` run over the operands, the outputs and the info codes."""
        self.options = problem.options
        self.given = problem.given
        self.sizes = sizes
        self.is_wide = problem.sizes.get("m", math.inf) < problem.sizes.get("n", 0)
        #: The one option that is passed at run time, if the operation has one.
        self.parameter = parameter
        self.problem = problem
        self._workspace = workspace
        names = [field.name for field in problem.operands]
        self._operands = dict(
            zip(names, zip(problem.operands, addresses, strict=False), strict=True)
        )
        self._is_new = dict(zip(names, is_new, strict=False))
        *self._output_addresses, self._info_address = addresses[len(names) :]
        self._non_finite = Cell(Mask.none())
        self._unfinished = Cell(Mask.none())
        self._code = Cell(real(0))

    def _empty(self, field: Field) -> Array:
        shape = tuple(self.sizes[axis] for axis in field.axes)
        return self._workspace.empty(shape, self.problem.dtype_of(field).kind == "c")

    def load(self, name: str, *watchers: Watcher) -> Array:
        """An operand, not yet screened."""
        field, address = self._operands[name]
        array = self._empty(field)
        interleave(address, self.problem.dtype_of(field), array, *watchers)
        return array

    def read(self, name: str, *watchers: Watcher) -> tuple[Array, Real]:
        """An operand that is screened as it is loaded, and its largest real or imaginary part."""
        largest = Cell(real(0))

        def watch(scalar: Real) -> None:
            largest.value = larger_magnitude(largest.value, scalar)

        return self.load(name, watch, *watchers), self._screened(largest.value)

    def screen(self, array: Array) -> Real:
        """Mark the lanes with NaN or Inf, and return the largest real or imaginary part."""
        return self._screened(largest_part(array))

    def screen_lower(self, array: Array, diagonal: Literal["read", "real", "unread"]) -> Real:
        """The same for the lower triangle alone."""
        largest = Cell(real(0))
        for i in span(array.rows):
            largest.value = larger_magnitude(largest.value, largest_part(array[i, :i]))
            if diagonal != "unread":
                entry = array[i, i].real if diagonal == "real" else array[i, i]
                largest.value = larger_magnitude(largest.value, entry)
        return self._screened(largest.value)

    def _screened(self, largest: Real) -> Real:
        self.mark_non_finite(~(largest < math.inf))
        return largest

    def mark_non_finite(self, mask: Mask) -> None:
        self._non_finite.value |= mask

    def report(self, mask: Mask, code: Real | Size) -> None:
        """Give these lanes an info code, unless they have one."""
        self._code.value = where(mask & (self._code.value == 0), code, self._code.value)

    def leave_to_lapack(self, mask: Mask) -> None:
        self._unfinished.value |= mask

    def require_range(self, magnitude: Real, smallest: float | None = None) -> None:
        """Leave a lane to LAPACK unless this is zero or between ``smallest`` and its reciprocal.

        Elimination is not scaled, which would flush the small entries of a badly scaled matrix.
        It is safe as long as its input and its pivots keep clear of the ends of the range.
        """
        smallest = smallest or lanes().safe_minimum
        self.leave_to_lapack((magnitude > 1 / smallest) | (magnitude < smallest) & (magnitude > 0))

    def if_new(self, *names: str) -> Iterator[None]:
        """``for _ in pack.if_new(...)`` skips its body while these operands stay the same.

        It must come first in a program. What it leaves in arrays and cells is kept from pack to
        pack, and so are its verdicts.
        """
        is_new = self._is_new[names[0]]
        for name in names[1:]:
            is_new |= self._is_new[name]
        verdicts: list[Cell[Number]] = [self._non_finite, self._unfinished, self._code]
        kept = []
        for _ in when(is_new):
            yield
            kept = [Cell(verdict.value) for verdict in verdicts]
        for verdict, copy in zip(verdicts, kept, strict=True):
            verdict.value = copy.value

    @property
    def code(self) -> Real:
        return self._code.value

    @property
    def non_finite(self) -> Mask:
        return self._non_finite.value

    @property
    def unfinished(self) -> Mask:
        return self._unfinished.value & ~self._non_finite.value

    def write(self, *results: Array | Number, failed_count: Real | float = -1) -> None:
        """Store the operation's outputs, filled where a lane has failed, and the info codes."""
        failed = self._non_finite.value
        if not self.problem.allows_singular:
            failed |= self.code > 0

        finishes: dict[str, Finish] = {
            "index": lambda value, position: where(failed, position, value),
            "count": lambda value, position: where(failed, failed_count, value),
        }

        def floating(value: Real, position: Size) -> Real:
            # Adding zero clears the sign of a zero, which the idle turns of a lane can change.
            return where(failed, math.nan, value + 0.0)

        outputs = zip(self.problem.outputs, self._output_addresses, results, strict=True)
        for field, address, result in outputs:
            self._store(field, address, result, finishes.get(field.kind, floating))
        info = where(self.unfinished, UNFINISHED, self.code)
        info = where(self._non_finite.value, NON_FINITE, info)
        self._store(INFO, self._info_address, info, lambda value, position: value)

    def _store(
        self, field: Field, address: Integer, result: Array | Number, finish: Finish
    ) -> None:
        if not (isinstance(result, Array) and result.is_whole):
            result, view = self._empty(field), result
            result[()] = view
        deinterleave(result, address, self.problem.dtype_of(field), finish)
