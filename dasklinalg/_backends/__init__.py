"""What a back end is. Each is a subpackage that fits `Backend` and is imported at first use."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from dasklinalg._problem import Problem

#: Up to this size, results on the CPU must not depend on the chunks in any bit.
REPRODUCIBLE_SIZE = 64

#: A NumPy or a CuPy array.
Array = Any

#: ``solver(operands, outputs, info)`` works through one slab of at least one matrix.
#:
#: Every array is C-contiguous and aligned, has its field's dtype, and has one batch axis before
#: its core shape, which may hold zeros. Operands come by name and are only read; pivots are in
#: range. An operand that the whole block shares has batch length 1 and is the same object in
#: every slab, so that it need be factorized only once.
#:
#: The solver writes every entry of ``outputs`` and ``info``. Where the code is ``NON_FINITE``,
#: or positive and the problem does not allow singular matrices, floating outputs are NaN, index
#: outputs the identity and counts -1. ``NON_FINITE`` wins over a positive code. Where the
#: operation provides for it, the code may also be ``NEEDS_DOUBLE``, with any outputs.
Solver = Callable[[Mapping[str, Array], Sequence[Array], Array], None]


class Backend(Protocol):
    #: The bytes of operands and outputs that a slab should hold. None asks for whole blocks,
    #: as far as they can be had without a copy.
    SLAB_BYTES: int | None

    def refusal(self, problem: Problem) -> str | None:
        """Why this process cannot serve the problem, with the remedy; None if it can."""

    def solver(self, problem: Problem, count: int) -> AbstractContextManager[Solver]:
        """A solver, with its workspace, for one block of ``count`` matrices."""

    def describe(self) -> str:
        """The device or vector width and the library versions. Raises `BackendError` if absent."""
