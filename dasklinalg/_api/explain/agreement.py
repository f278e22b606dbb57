"""Whether our outputs for one item are those of the plain loop, as far as its data decide them.

Rounding errors scale with the data and with the condition of the problem, and a tie may send two
right programs different ways. So a difference counts only if the loop's own answer does not move as
far when the last digits of the data change.
"""

from __future__ import annotations

import enum
import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._api.explain.reference import (
    Answer,
    Operands,
    Outputs,
    Reference,
    answer_of,
    own_copies,
)
from dasklinalg._frontend.tracers.failure import fill_value

#: How far the data are moved, in units of their rounding error, and in how many pairs of opposite
#: directions.
_NUDGE, _PAIRS = 64, 3
#: So many times the loop's own movement is no difference.
_MARGIN = 4
#: A value that moves by this share of itself has no correct digit.
_UNDETERMINED = 0.1


class Verdict(enum.Enum):
    SAME = enum.auto()
    #: Within what the loop itself does when the data move by their rounding.
    SENSITIVE = enum.auto()
    #: The same as the reference's second opinion.
    DOCUMENTED = enum.auto()
    #: The two cannot be compared.
    UNKNOWN = enum.auto()
    DIFFERENT = enum.auto()


class Finding(NamedTuple):
    verdict: Verdict
    #: The largest difference, and the magnitude of the output that has it.
    difference: float = 0.0
    magnitude: float = 0.0
    #: What differs, if more than numbers.
    remark: str = ""

    @property
    def gravity(self) -> tuple[bool, float]:
        return self.verdict is Verdict.DIFFERENT, self.difference / (self.magnitude or 1)


class Judge:
    """``eps`` is the rounding error of the coarsest floats that the call works with."""

    def __init__(self, reference: Reference, eps: float) -> None:
        self._reference, self._eps = reference, eps

    def at_first_sight(self, operands: Operands, ours: Answer, loops: Answer) -> Finding:
        if ours.outputs is None or loops.outputs is None:
            return self._of_failure(operands, ours, loops)
        sizes = [[x.size for x in outputs] for outputs in (ours.outputs, loops.outputs)]
        if sizes[0] != sizes[1] or any(x.dtype.kind not in "biufc" for x in loops.outputs):
            return Finding(Verdict.DIFFERENT, remark="the loop returns outputs of another form")
        findings = (self._of_output(*pair) for pair in self._pairs(operands, ours, loops))
        return max(findings, key=lambda finding: finding.gravity)

    def on_a_closer_look(
        self, operands: Operands, ours: Answer, loops: Answer, first: Finding
    ) -> Finding:
        """For answers that differ at first sight. This runs the loop several times."""
        reference = self._reference
        if opinion := reference.second_opinion:
            second = answer_of(lambda: opinion(ours.outputs or (), own_copies(operands)))
            if (found := self.at_first_sight(operands, ours, second)).verdict is Verdict.SAME:
                return found._replace(verdict=Verdict.DOCUMENTED)
        again, *neighbours = (
            answer_of(functools.partial(reference.function, x))
            for x in (own_copies(operands), *self._nudged(operands))
        )
        if self.at_first_sight(operands, loops, again).verdict is Verdict.DIFFERENT:
            return Finding(Verdict.UNKNOWN, remark="the loop answers differently each time")
        if self._is_as_far_off(operands, ours, loops, neighbours):
            return first._replace(verdict=Verdict.SENSITIVE, remark="")
        if not reference.is_users and any(map(_is_extreme, operands.values())):
            return Finding(Verdict.UNKNOWN, remark="the loop may overflow or underflow")
        return first

    def _of_failure(self, operands: Operands, ours: Answer, loops: Answer) -> Finding:
        """Where the loop raises for missing data, we give NaN. A namesake may give NaN, too."""
        is_users = self._reference.is_users
        if loops.outputs is not None:
            is_same = not is_users and has_gaps(loops.outputs)
            remark = "it fails here, but not in the loop"
        elif ours.outputs is not None:
            may_be_missing = not is_users or has_gaps(operands.values())
            is_same = may_be_missing and is_blank(ours.outputs)
            remark = f"only the loop raises {loops.cause}"
        else:
            return Finding(Verdict.SAME)
        if is_same:
            return Finding(Verdict.SAME)
        verdict = Verdict.UNKNOWN if self._reference.fails_differently else Verdict.DIFFERENT
        return Finding(verdict, remark=remark)

    def _pairs(self, operands: Operands, first: Answer, second: Answer) -> list[tuple[Any, Any]]:
        """Of arrays that should be equal. What is masked on either side is left out."""
        assert first.outputs is not None and second.outputs is not None
        shaped = [y.reshape(x.shape) for x, y in zip(first.outputs, second.outputs, strict=True)]
        sides = [self._reference.comparable(x, operands) for x in (first.outputs, shaped)]
        pairs = []
        for x, y in zip(*sides, strict=True):
            if np.ma.is_masked(x) or np.ma.is_masked(y):
                x, y = (np.where(np.ma.getmask(x) | np.ma.getmask(y), 0, z) for z in (x, y))
            pairs.append((np.asarray(x), np.asarray(y)))
        return pairs

    def _of_output(self, ours: Any, loops: Any) -> Finding:
        distances = _distances(ours, loops)
        largest = float(distances.max(initial=0))
        if not largest:
            return Finding(Verdict.SAME)
        is_same = (distances <= self._rounding(ours, loops)).all()
        return Finding(Verdict.SAME if is_same else Verdict.DIFFERENT, largest, _magnitude(loops))

    def _rounding(self, ours: Any, loops: Any) -> Any:
        """What each entry may differ by in any case. A small one has the errors of the others."""
        if _is_exact(ours) and _is_exact(loops):
            return 0
        tolerance = self._reference.tolerance
        own = max(self._eps ** (2 / 3), tolerance)
        shared = max(self._eps * 8 * (4 + math.sqrt(loops.size)), tolerance / 10)
        return own * _sizes(loops) + shared * _magnitude(loops)

    def _nudged(self, operands: Operands) -> Iterator[Operands]:
        """Integers stay, since they are exact."""
        rng, size = np.random.default_rng(0), min(_NUDGE * self._eps, 0.01)
        for _ in range(_PAIRS):
            shifts = {name: rng.uniform(-size, size, x.shape) for name, x in operands.items()}
            for sign in 1, -1:
                yield {
                    name: (x if _is_exact(x) else x * (1 + sign * shifts[name])).astype(x.dtype)
                    for name, x in operands.items()
                }

    def _is_as_far_off(
        self, operands: Operands, ours: Answer, loops: Answer, neighbours: Sequence[Answer]
    ) -> bool:
        """Whether the loop's answers for data that are nearly the same differ as ours does."""
        if any((x.outputs is None) != (loops.outputs is None) for x in neighbours):
            return True
        others = neighbours if ours.outputs is None else [ours, *neighbours]
        if loops.outputs is None or any(
            self.at_first_sight(operands, loops, x).remark for x in others
        ):
            return False
        moves = [
            (pairs[0][0], np.max([_distances(*pair) for pair in pairs], axis=0))
            for pairs in zip(*(self._pairs(operands, loops, x) for x in neighbours), strict=True)
        ]
        is_singular = any(
            not _is_exact(x) and move.max(initial=0) > _UNDETERMINED * _magnitude(x)
            for x, move in moves
        )
        if ours.outputs is None:
            return is_singular
        for (mine, theirs), (_, move) in zip(
            self._pairs(operands, ours, loops), moves, strict=True
        ):
            distances = _distances(mine, theirs)
            if _is_exact(mine):
                # The rank of a matrix follows from a limit of our own.
                is_near = (distances <= move) | (is_singular and not self._reference.is_users)
            else:
                limit = _MARGIN * move + self._rounding(mine, theirs) + self._noise(operands)
                # We may have an exact zero where the loop divides by a rounding error.
                is_lost = ~np.isfinite(mine) & (move > _UNDETERMINED * _sizes(theirs))
                # Where a namesake overflows too, the order of its sums decides which entries do.
                if not self._reference.is_users and has_gaps([mine]) and has_gaps([theirs]):
                    is_lost |= np.isinf(distances) & (not has_gaps(operands.values()))
                is_near = (distances <= limit) | is_lost
            if not np.all(is_near):
                return False
        return True

    def _noise(self, operands: Operands) -> float:
        """What is left of integers that cancel as floats, which no nudge can show."""
        integers = [x for x in operands.values() if x.dtype.kind in "iu"]
        return 8 * self._eps * max(map(_magnitude, integers), default=0)


def has_gaps(arrays: Iterable[Any]) -> bool:
    return not all(np.ma.filled(np.isfinite(x), False).all() for x in arrays)


def is_blank(outputs: Outputs, batch_ndim: int = 0) -> Any:
    """For each item, whether it has the outputs of missing data. A count may stay true."""
    marks = [np.isnan(x) for x in outputs if not _is_exact(x)]
    marks = marks or [x == fill_value(x.dtype) for x in outputs]
    return np.all([x.all(axis=tuple(range(batch_ndim, x.ndim))) for x in marks], axis=0)


def _is_exact(x: Any) -> bool:
    return x.dtype.kind in "biu"


def _is_extreme(x: Any) -> bool:
    """Whether its squares are out of range. We scale such data, and NumPy may not."""
    if _is_exact(x) or not (size := _magnitude(x)):
        return False
    return not math.sqrt(np.finfo(x.dtype).tiny) < size < math.sqrt(np.finfo(x.dtype).max)


def _sizes(x: Any) -> Any:
    return np.where(np.isfinite(x), abs(x * np.float64(1)), 0)


def _magnitude(x: Any) -> float:
    return float(_sizes(x).max(initial=0))


def _distances(x: Any, y: Any) -> Any:
    """Zero between equal infinities and between NaNs, and Inf between those and anything else."""
    is_same = (x == y) | (np.isnan(x) & np.isnan(y))
    gaps = abs(np.subtract(x, y, dtype=np.result_type(x, y, np.float64)))
    # Large integers may differ by less than their floats show.
    gaps = np.maximum(gaps, _is_exact(x) and _is_exact(y))
    return np.where(is_same, 0, np.where(np.isnan(gaps), np.inf, gaps))
