"""Whether our outputs for one item are those of the plain loop, as far as its data decide them.

Rounding errors scale with the data and with the condition of the problem, and a tie may send two
right programs different ways. So a difference counts only if the loop's own answer does not move as
far when the last digits of the data change.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dasklinalg._frontend.tracers.failure import fill_value
from dasklinalg._runtime.names import named_outputs
from dasklinalg._runtime.plain_loop.iterations import IterationEnded

#: The operands of one item, by name.
Operands = Mapping[str, Any]
#: An item's outputs, or why it has failed.
Answer = list[Any] | str

#: How far the data are moved, in units of their rounding error, and in how many pairs of opposite
#: directions. So many times the loop's own movement is then no difference.
_NUDGE, _PAIRS, _MARGIN = 64, 3, 4
#: A value that moves by this share of itself has no correct digit.
_UNDETERMINED = 0.1


class Finding(NamedTuple):
    #: None if the answers cannot be compared.
    agrees: bool | None
    remark: str = ""
    #: The largest difference, and the magnitude of the output that has it.
    difference: float = 0.0
    magnitude: float = 0.0

    def gravity(self) -> tuple[bool, float]:
        return self.agrees is False, self.difference / (self.magnitude or 1)


@dataclass(frozen=True)
class Reference:
    """The body of a plain loop, and how its answers compare with ours."""

    name: str
    function: Callable[[Operands], Any]
    #: The rounding error of the coarsest floats on the way.
    eps: float
    #: The relative difference that is none, if it is more than rounding.
    tolerance: float
    #: Gives arrays that are the same for all right outputs. What is masked does not count.
    comparable: Callable[[Any, Operands], Sequence[Any]]
    #: Given ours, returns other outputs that are right.
    second_opinion: Callable[[Any, Operands], Any] | None
    #: Given ours and the loop's, says why the loop is no judge of this item, if it is none.
    doubt: Callable[[Answer, Answer, Operands], str]
    #: Whether the function is the user's own, which must fail wherever it raises.
    is_users: bool = False

    def at_first_sight(self, ours: Answer, loops: Answer, operands: Operands) -> Finding:
        if isinstance(ours, str):
            is_same = isinstance(loops, str)
            return Finding(is_same, "" if is_same else "only the loop gives an answer")
        if isinstance(loops, str):
            # Where the loop raises for missing data, we give NaN.
            is_same = bool(is_blank(ours)) and (has_gaps(operands.values()) or not self.is_users)
            return Finding(is_same, "" if is_same else f"only the loop raises {loops}")
        if [x.size for x in ours] != [x.size for x in loops if x.dtype.kind in "biufc"]:
            return Finding(False, "the loop returns outputs of another form")
        findings = []
        for x, y in self._pairs(ours, loops, operands):
            distances = _distances(x, y)
            is_same = not distances.any() or bool((distances <= self._rounding(x, y)).all())
            findings.append(Finding(is_same, "", float(distances.max(initial=0)), _magnitude(y)))
        return max(findings, key=Finding.gravity)

    def on_a_closer_look(self, ours: Answer, loops: Answer, operands: Operands) -> Finding:
        """For answers that differ at first sight. This runs the loop several times."""
        first = self.at_first_sight(ours, loops, operands)
        if opinion := self.second_opinion:
            second = answer_of(functools.partial(opinion, ours), operands)
            if (found := self.at_first_sight(ours, second, operands)).agrees:
                how = "follows our documented rules" if self.is_users else "starts from our answer"
                return found._replace(remark=f"the loop agrees once it {how}")
        if doubt := self.doubt(ours, loops, operands):
            return Finding(None, doubt)
        if not self.at_first_sight(loops, answer_of(self.function, operands), operands).agrees:
            return Finding(None, "the loop answers differently each time")
        neighbours = [answer_of(self.function, x) for x in self._nudged(operands)]
        if not self._is_as_far_off(ours, loops, neighbours, operands):
            return first
        remark = "the loop's own answer moves as far when the last digits of the data change"
        return first._replace(agrees=True, remark=remark)

    def _pairs(self, first: Any, second: Any, operands: Operands) -> Iterator[list[Any]]:
        second = [y.reshape(x.shape) for x, y in zip(first, second, strict=True)]
        for pair in zip(*(self.comparable(x, operands) for x in (first, second)), strict=True):
            is_left_out = np.ma.getmask(pair[0]) | np.ma.getmask(pair[1])
            yield [np.where(is_left_out, False, x) for x in pair]

    def _rounding(self, ours: Any, loops: Any) -> Any:
        """What each entry may differ by in any case. A small one has the errors of the others."""
        own = max(self.eps ** (2 / 3), self.tolerance)
        shared = max(self.eps * 8 * (4 + math.sqrt(loops.size)), self.tolerance / 10)
        if _is_exact(ours):
            return 0 if _is_exact(loops) else shared
        return own * _sizes(loops) + shared * _magnitude(loops) + np.finfo(ours.dtype).tiny

    def _nudged(self, operands: Operands) -> Iterator[Operands]:
        rng, size = np.random.default_rng(0), min(_NUDGE * self.eps, 0.01)
        for _ in range(_PAIRS):
            shifts = {name: rng.uniform(-size, size, x.shape) for name, x in operands.items()}
            for sign in 1, -1:
                yield {
                    name: x if _is_exact(x) else (x * (1 + sign * shifts[name])).astype(x.dtype)
                    for name, x in operands.items()
                }

    def _is_as_far_off(
        self, ours: Answer, loops: Answer, neighbours: Sequence[Answer], operands: Operands
    ) -> bool:
        """Whether the loop's answers for data that are nearly the same differ as ours does."""
        if any(isinstance(x, str) != isinstance(loops, str) for x in neighbours):
            return True
        others = neighbours if isinstance(ours, str) else [ours, *neighbours]
        if isinstance(loops, str) or any(
            self.at_first_sight(x, loops, operands).remark for x in others
        ):
            return False
        runs = list(zip(*(self._pairs(loops, x, operands) for x in neighbours), strict=True))
        moves = [np.max([_distances(*pair) for pair in pairs], axis=0) for pairs in runs]
        is_singular = any(
            not _is_exact(x) and move.max(initial=0) > _UNDETERMINED * _magnitude(x)
            for ((x, _), *_), move in zip(runs, moves, strict=True)
        )
        # We have our own limits for the condition and the rank of a matrix.
        if isinstance(ours, str) or (is_singular and not self.is_users):
            return is_singular
        # No nudge shows what is left of integers that cancel as floats.
        noise = 8 * self.eps * max([0, *(_magnitude(x) for x in operands.values() if _is_exact(x))])
        for (y, x), move in zip(self._pairs(loops, ours, operands), moves, strict=True):
            limit = move if _is_exact(x) else _MARGIN * move + self._rounding(x, y) + noise
            # We may have an exact zero where the loop divides by a rounding error.
            is_lost = ~np.isfinite(x) & (move > _UNDETERMINED * _sizes(y))
            if not ((_distances(x, y) <= limit) | is_lost).all():
                return False
        return True


def answer_of(function: Callable[[Operands], Any], operands: Operands) -> Answer:
    """The function gets copies, since it may write to them."""
    try:
        returned = function({name: x.copy() for name, x in operands.items()})
        return [
            np.where(x.mask, np.nan, x.data) if np.ma.is_masked(x) else np.array(x)
            for x in named_outputs(returned)[1]
        ]
    except (Exception, IterationEnded) as error:
        own = error.args[0] if isinstance(error, IterationEnded) else error
        return f"{type(own).__name__}: {own}".removesuffix(": ")


def has_gaps(arrays: Iterable[Any]) -> bool:
    return not all(np.ma.filled(np.isfinite(x), False).all() for x in arrays)


def is_blank(outputs: Sequence[Any], batch_ndim: int = 0) -> Any:
    """For each item, whether it has the outputs of missing data. A count may stay true."""
    marks = [np.isnan(x) for x in outputs if not _is_exact(x)]
    marks = marks or [x == fill_value(x.dtype) for x in outputs]
    return np.all([x.all(axis=tuple(range(batch_ndim, x.ndim))) for x in marks], axis=0)


def _is_exact(x: Any) -> bool:
    return x.dtype.kind in "biu"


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
