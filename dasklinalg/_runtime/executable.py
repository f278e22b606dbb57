"""A program that is prepared for blocks of one form. Lazy and eager calls both run these."""

from __future__ import annotations

import contextlib
import copy
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from dasklinalg._common.devices import Array
from dasklinalg._common.errors import IN_DOUBT
from dasklinalg._common.metering import note_second_pass
from dasklinalg._frontend.tracers.expansion import expanded, has_two_passes
from dasklinalg._ir import costs
from dasklinalg._ir.graph import Shape
from dasklinalg._ir.program import Program
from dasklinalg._runtime import chooser
from dasklinalg._runtime.backends import Backend, Codes, Solver
from dasklinalg._runtime.backends.redo import redo

#: A kept executable runs a block of up to this size in one slab, even if that takes a copy.
MOST_KEPT_BYTES = 1 << 21
#: Of one item. This bounds the workspace that is kept.
_MOST_KEPT_PEAK_BYTES = 1 << 16


class Executable:
    def __init__(
        self, request: chooser.Request, program: Program, shapes: Sequence[Shape], batch: Shape
    ) -> None:
        """Each operand has one of the ``shapes``, whose first axes broadcast to the batch."""
        self._request, self.count, self.shared = request, request.item_count, request.shared
        self.shapes, self.batch, self.is_resident = shapes, batch, request.is_resident
        self.has_two_passes = any(map(has_two_passes, program.graph.problems))
        #: As it was traced, and its first pass in primitives.
        self.unexpanded, self.program = program, expanded(program)
        self.choice = chooser.choose_backend(request, self.program)
        self.is_kept = False
        self.is_small = self.count * self.program.item_bytes <= MOST_KEPT_BYTES
        #: If it is kept, the loaded kernels that no thread is using, each with its workspace.
        self._idle: list[Callable[..., Codes]] = []

    @property
    def backend(self) -> Backend:
        return chooser.load_backend(self.choice.backend)

    def falling_back(self, error: Exception) -> Executable:
        """The same on the back end that comes next after this error. Raises if there is none."""
        other = copy.copy(self)
        other.choice = chooser.choose_after(error, self.choice, self._request, self.program)
        other.is_kept = False
        return other

    def keep(self) -> bool:
        """Hold on to the kernel between runs, as loading it can take longer than running it."""
        counts = {math.prod(shape[: len(self.batch)]) for shape in self.shapes}
        self.is_kept = (
            self.choice.backend == ("cuda" if self.is_resident else "simd")
            and counts <= {1, self.count}
            and self.count * self.program.item_bytes > 0
            and costs.peak_bytes(self.program.graph) <= _MOST_KEPT_PEAK_BYTES
        )
        return self.is_kept

    @contextlib.contextmanager
    def solver(self, count: int) -> Iterator[Callable[..., Codes]]:
        """A `Solver` with both passes, for the slabs of so many items."""
        with self.backend.solver(self.program, count) as first, _SecondPass(self, count) as second:
            yield lambda *slab: second.after(first(*slab), *slab)

    def solve_kept(self, *slab: Any) -> Codes:
        """The same for a block in one slab, with a kernel that is at hand."""
        if self.is_resident:
            # Its solver is not kept, since it holds memory of the device that is current now.
            with self.solver(self.count) as solve:
                return solve(*slab)
        try:
            first = self._idle.pop()
        except IndexError:
            first = chooser.load_backend("simd").new_solver(self.program)
        codes = first(*slab)
        self._idle.append(first)
        if not codes:
            return codes
        with _SecondPass(self, self.count) as second:
            return second.after(codes, *slab)


class _SecondPass(contextlib.ExitStack):
    """Redoes the items that a first pass leaves in doubt. Most blocks never load its kernel."""

    def __init__(self, executable: Executable, count: int) -> None:
        super().__init__()
        self._executable, self._count = executable, count
        self._solver: tuple[Program, Solver] | None = None

    def after(
        self, codes: Codes | None, operands: Sequence[Array], outputs: Sequence[Array], info: Array
    ) -> Codes:
        if not self._executable.has_two_passes:
            return Codes.ANY if codes is None else codes
        if codes is None or codes is Codes.ANY:
            codes = Codes.ANY if info.any() else Codes(0)
        if Codes.DOUBT not in codes or not (chosen := info == IN_DOUBT).any():
            return codes
        if self._solver is None:
            careful = expanded(self._executable.unexpanded, "second")
            backend = chooser.for_second_pass(self._executable.choice, careful)
            self._solver = careful, self.enter_context(backend.solver(careful, self._count))
        note_second_pass(int(chosen.sum()))
        return (codes | redo(*self._solver, chosen, operands, outputs, info)) & ~Codes.DOUBT
