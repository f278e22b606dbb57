"""Ways to learn the outputs of a plain loop before it runs. Each gives none where it cannot."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dasklinalg._api.call import Policy
from dasklinalg._api.parts import parts_of
from dasklinalg._api.plain_loop.written_returns import with_room_for_fractions
from dasklinalg._api.user_function import UserFunction
from dasklinalg._api.vectorized_call import VectorizedCall
from dasklinalg._common.devices import to_host
from dasklinalg._frontend.python import hooks
from dasklinalg._ir.blame import Blame
from dasklinalg._ir.operations import Field
from dasklinalg._ir.shapes import Operand
from dasklinalg._runtime import OutputLayout
from dasklinalg._runtime.masks import chosen_by
from dasklinalg._runtime.names import output_names
from dasklinalg._runtime.plain_loop.loop import Form, PlainLoop

Layouts = tuple[OutputLayout, ...]

#: How many items should return, how many of a block are tried, and how many are looked at.
_WANTED, _MOST_TRIED, _MOST_SEEN = 5, 50, 1000
_MOST_SAMPLE_BYTES = 1 << 22


def by_tracing(loop: PlainLoop, function: Callable[..., Any]) -> tuple[Layouts, Sequence[Blame]]:
    """This alone sees all paths, and so also the ways in which they can fail."""
    if loop.caller is not None:
        return (), ()
    inner, policy = UserFunction(function, loop.name, loop.outputs), Policy("raise", False, None)

    def in_a_branch(is_taken: Any, *arrays: Any) -> Any:
        """There it prints nothing, and is refused before it changes anything outside itself."""
        hooks.outer(function)
        operands = [Operand(Field("", ""), x, ("",) * x.ndim) for x in arrays]
        return inner.inlined(operands, dict(loop.sizes), {}, policy, is_taken)

    forms = Form((), np.dtype(bool), False), *loop.operands
    # Whatever tracers make a function raise, it may still run on numbers.
    with contextlib.suppress(Exception, SystemExit), np.errstate(all="ignore"):
        traced = replace(inner, pyfunc=in_a_branch).traced(forms, loop.sizes, {}, policy)
        return traced.outputs, traced.failures.blames
    return (), ()


class Probe:
    """A callback that tries the function on the first items that it gets, and has no outputs."""

    def __init__(self, loop: PlainLoop, function: Callable[..., Any]) -> None:
        self._loop, self._function, self._prepared = loop, function, loop.prepared(function)
        self._returns, self._tried, self.count = loop.returns(_WANTED + 1), 0, 0

    def __call__(self, inputs: Sequence[np.ndarray], outputs: Sequence[np.ndarray]) -> Any:
        for row in range(max(map(len, inputs))):
            if not self.is_done:
                self._try([x[row % len(x), None] for x in inputs])
        return {}

    def _try(self, item: Sequence[np.ndarray]) -> None:
        self._tried += 1
        # What does not fit is raised when its block is computed.
        with contextlib.suppress(TypeError, ValueError):
            rows = range(self.count, self.count + 1)
            outcomes = self._loop.run(self._prepared, item, rows, self._returns)
            self.count += not outcomes or outcomes[0].error is None

    @property
    def is_done(self) -> bool:
        return self.count > _WANTED or self._tried > _MOST_TRIED + _WANTED

    def try_samples(self, call: VectorizedCall, run: Callable[[VectorizedCall], object]) -> None:
        """``run`` brings a sample's items here. Blocks are computed until one of them returns."""
        for part in parts_of(call.every_operand, call.batch, _MOST_SEEN):
            self._tried = 0
            for sample in _samples(call, part.arrays, part.batch):
                run(sample)
                if self.is_done:
                    break
            if self.count:
                return

    def layouts(self) -> Layouts:
        layouts = self._returns.layouts()
        return layouts and with_room_for_fractions(layouts, self._function)


def _samples(
    call: VectorizedCall, arrays: Sequence[Any], batch: tuple[int, ...]
) -> Iterator[VectorizedCall]:
    """An item with a gap, which often has a branch of its own, and then others from all over."""
    chosen = chosen_by(arrays[-1], batch) if call.mask else None
    places: Any = range(math.prod(batch)) if chosen is None else np.flatnonzero(chosen)
    operands = [x._replace(array=to_host(y)) for x, y in zip(call.operands, arrays, strict=False)]
    item_bytes = sum(math.prod(x.core) * x.array.itemsize for x in operands if _varies(x))
    length = max(1, _MOST_SAMPLE_BYTES // max(1, item_bytes))

    def spread(count: int) -> list[int]:
        picks = np.linspace(0, len(places) - 1, min(len(places), count)).astype(int)
        return [places[pick] for pick in picks]

    def in_groups(picks: list[int]) -> Iterator[tuple[list[int], list[Operand]]]:
        for group in (picks[start : start + length] for start in range(0, len(picks), length)):
            yield group, [_gathered(x, batch, group) for x in operands]

    with_gap = (
        group[row]
        for group, own in in_groups(spread(_MOST_SEEN))
        for x in own
        for row in np.nonzero(np.ma.filled(~np.isfinite(x.array), True))[0][:1]
    )
    picks = *itertools.islice(with_gap, 1), *spread(_WANTED), *spread(_MOST_TRIED)
    rest = [pick for pick in spread(_MOST_SEEN) if pick not in picks]
    for _, own in itertools.chain(in_groups(list(dict.fromkeys(picks))), in_groups(rest)):
        yield replace(call, operands=own, mask=None)


def _varies(operand: Operand) -> bool:
    return math.prod(operand.batch) > 1


def _gathered(operand: Operand, batch: tuple[int, ...], places: list[int]) -> Operand:
    """With one batch axis, which has the length 1 if all items share the operand."""
    if not _varies(operand):
        return operand._replace(array=operand.array.reshape(1, *operand.core))
    index = np.unravel_index(places, batch)[len(batch) - operand.batch_ndim :]
    return operand._replace(array=operand.array[tuple(map(np.mod, index, operand.batch))])


def by_a_made_up_item(loop: PlainLoop, function: Callable[..., Any]) -> Layouts:
    """The last resort, for a call in which no real one has returned."""
    rng, probe = np.random.default_rng(0), Probe(loop, function)
    probe([_definite(1 + rng.random((1, *x.core))) for x in loop.operands], ())
    return probe.layouts()


def _definite(values: np.ndarray) -> np.ndarray:
    if values.ndim < 3 or values.shape[-1] != values.shape[-2]:
        return values
    return (values + values.mT) / 2 + 2 * values.shape[-1] * np.eye(values.shape[-1])


def is_open(loop: PlainLoop) -> bool:
    """Whether an output has an axis whose length only the function knows."""
    return any(axis not in loop.sizes for axes in loop.outputs for axis in axes)


def assumed(loop: PlainLoop) -> Layouts:
    """For a function that has returned nothing. What it returns later is checked against these."""
    outputs, sizes = loop.outputs, loop.sizes
    if unknown := [axis for axes in outputs for axis in axes if axis not in sizes]:
        raise ValueError(
            f"{loop.name} raised for every item that it was tried on, so the "
            f"length of {unknown[0]!r} is unknown. Write it as a number in the signature, or "
            "see the exception by an eager call with on_error='raise'."
        )
    return tuple(
        OutputLayout(name, tuple(sizes[axis] for axis in axes), np.dtype(np.float64))
        for name, axes in zip(output_names(len(outputs)), outputs, strict=True)
    )
