"""What a back end is. Each is a subpackage that fits `Backend` and is imported at first use."""

from __future__ import annotations

import enum
import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

from dasklinalg._common.devices import Array
from dasklinalg._ir.program import Program

#: Up to this size, results on the CPU must not depend on the chunks in any bit.
REPRODUCIBLE_SIZE = 64


class Codes(enum.Flag):
    """The kinds of info code, other than 0, that a slab may have."""

    POSITIVE = enum.auto()
    MISSING = enum.auto()
    DOUBT = enum.auto()
    ANY = POSITIVE | MISSING | DOUBT


#: ``solver(operands, outputs, info)`` takes a program of primitives through one slab of at least
#: one item, and writes every entry of ``outputs`` and ``info``. If it knows which kinds of code
#: there are, it returns them, which spares a look at each.
#:
#: Every array is aligned, has the dtype of its step, and has one batch axis before its core shape,
#: which may hold zeros. It is C-contiguous, unless the back end `TAKES_SOA`. Operands are only
#: read, and pivots are in range. An operand that the whole block shares has batch length 1 and is
#: the same object in every slab, so that what follows from it need be worked out only once.
Solver = Callable[[Sequence[Array], Sequence[Array], Array], Codes | None]


def shared_among(batches: Iterable[Sequence[int]]) -> frozenset[int]:
    """The numbers of the operands that all items share, by the batch shape of each."""
    return frozenset(number for number, batch in enumerate(batches) if math.prod(batch) == 1)


class Objection(NamedTuple):
    """Why a back end should not serve a block."""

    text: str
    #: The step that decides, by its place in `Graph.every_step`.
    step: int | None = None


class Backend(Protocol):
    #: The bytes of operands and outputs that a slab should hold. None asks for whole blocks,
    #: as far as they can be had without a copy.
    SLAB_BYTES: int | None
    #: Whether an operand may also be a structure of arrays: one whose batch axis is innermost, with
    #: any other strides, or a `Tile`.
    TAKES_SOA: bool

    #: Whether the solver cuts a slab as it needs to, so that only copies call for slabs.
    SLICES_ITSELF: bool

    def refusal(self, program: Program) -> str | None:
        """Why this process cannot serve the program, with the remedy; None if it can."""

    def solver(self, program: Program, count: int) -> AbstractContextManager[Solver]:
        """A solver, with its workspace, for one block of ``count`` items."""

    def describe(self) -> str:
        """The device or vector width and the library versions. Raises `BackendError` if absent."""
