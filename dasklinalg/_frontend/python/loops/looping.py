"""``for`` and ``while``: which iterations are written out, and which become a loop of the graph."""

from __future__ import annotations

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from dasklinalg._frontend.python.control import special
from dasklinalg._frontend.python.control.branches import Block, if_, truth
from dasklinalg._frontend.python.loops.inference import Plan, has_written_exits
from dasklinalg._frontend.python.loops.rolling import Course, roll
from dasklinalg._frontend.python.objects.examples import raising_like
from dasklinalg._frontend.python.objects.sequences import Iterations, abandon, iterations_of
from dasklinalg._frontend.python.state.function_trace import (
    the_effects,
    the_function_trace,
    the_paths,
)
from dasklinalg._frontend.python.state.paths import Checkpoint, Ended, Jump, JumpTarget, Path
from dasklinalg._frontend.tracers.refusals import Aliased, Mismatch, Refusal, TooLong
from dasklinalg._frontend.tracers.status import described, the_status
from dasklinalg._frontend.tracers.trace import the_trace
from dasklinalg._frontend.tracers.values import Value
from dasklinalg._ir.sites import ENDLESS_LOOP

#: By the trace's weight. A few iterations are written out more readily, since indices that are
#: compiled in let small arrays stay in registers.
_MOST_UNROLLED, _MOST_UNROLLED_IF_FEW, _FEW_ITERATIONS = 160, 700, 9
#: A variable may take its final shape only after the first iterations.
_MOST_PEELED = 2
#: Of an iterator that tells nothing of its length.
_MOST_ITEMS = 10**6


class _Exit(JumpTarget):
    """Where ``break`` leads."""


class _NextIteration(JumpTarget):
    """Where ``continue`` leads."""


def _jump_to(kind: type[JumpTarget]) -> NoReturn:
    raise Jump(next(x for x in reversed(the_paths().targets) if isinstance(x, kind)))


break_, continue_ = functools.partial(_jump_to, _Exit), functools.partial(_jump_to, _NextIteration)


def for_(iterable: Any, body: Callable[[Any], Any], otherwise: Block | None) -> None:
    paths, iterations = the_paths(), iterations_of(iterable)
    if iterations is not None:
        _run(_Loop(iterations, body, None).run, otherwise)
        return
    iterable = special.iterable(iterable)

    def iterate() -> None:
        waiting = len(paths.waiting)
        for number, each in enumerate(raising_like(iter, iter)(iterable)):
            if number == _MOST_ITEMS:
                the_trace().stop(TooLong(f"has a loop over more than {_MOST_ITEMS:,} items"))
            try:
                paths.until(_NextIteration(), body, each)
            finally:
                if len(paths.waiting) > waiting and isinstance(iterable, Iterator):
                    abandon(iterable)

    _run(iterate, otherwise)


def while_(test: Block, body: Block, otherwise: Block | None) -> None:
    _run(
        _Loop(Iterations(lambda: None, lambda iteration: None, True), lambda _: body(), test).run,
        otherwise,
    )


def _run(loop: Block, otherwise: Block | None) -> None:
    paths = the_paths()

    def whole() -> None:
        loop()
        if otherwise:
            # A break in this block is that of the loop around.
            own = paths.targets[-1]
            paths.targets[-1] = JumpTarget()
            try:
                otherwise()
            finally:
                paths.targets[-1] = own

    paths.until(_Exit(), whole)


class _Loop:
    def __init__(
        self, iterations: Iterations, body: Callable[[Any], Any], test: Block | None
    ) -> None:
        self._iterations, self._body, self._test = iterations, body, test
        self._paths, self._trace, self._site = (
            the_paths(),
            the_function_trace(),
            the_status().site(),
        )
        self._may_roll, self._peeled = self._paths.may_roll, 0
        #: Why the loop could not stay one, which is what to report if it cannot be unrolled either.
        self._obstacle: Refusal | None = None

    def run(self) -> None:
        try:
            self._go_on(0, truth(self._test()) if self._test else True)
        except TooLong:
            if self._obstacle is None:
                raise
            self._trace.stop(self._obstacle)

    def _iteration(self, number: Any) -> Any:
        """Returns whether the test of a ``while`` still holds."""
        self._paths.until(_NextIteration(), self._body, self._iterations.item(number))
        return truth(self._test()) if self._test else True

    def _too_many(self) -> RuntimeError:
        limit = self._paths.max_iterations
        return RuntimeError(f"a loop has not ended after max_iterations={limit:,}")

    def _go_on(self, first: int, going: Any) -> None:
        """From this iteration on, for the items that are going."""
        trace, start, is_promising = self._trace, self._trace.weight, True
        for number in itertools.count(first):
            count = self._iterations.count()
            going = going if count is None else number < count
            if going is False:
                return
            if isinstance(going, Value):
                self._on_data(number, going)
                return
            if self._iterations.is_limited and number >= self._paths.max_iterations:
                error = self._too_many()
                fault = the_status().fault_at(self._site, ENDLESS_LOOP, described(error))
                self._paths.fail(error, self._site.line, fault)
                raise Ended
            weight, waiting = trace.weight, len(self._paths.waiting)
            # Only an iteration that may be taken back needs a checkpoint, which is not free.
            checkpoint = self._paths.checkpoint() if is_promising and self._may_roll else None
            going = self._iteration(number)
            has_exit = isinstance(going, Value) or len(self._paths.waiting) > waiting
            is_promising = _is_long(count, number, trace.weight - weight, weight - start, has_exit)
            if has_exit and count is None and not checkpoint and not self._may_roll:
                self._on_data(number + 1, going)
                return
            if is_promising and checkpoint:
                if not the_effects().can_take_back(checkpoint.clock):
                    self._may_roll = False
                elif self._roll(number, True, checkpoint, [self._paths.here()]):
                    self._paths.has_rolled = True
                    return
                else:
                    going = self._iteration(number)

    def _on_data(self, number: int, going: Any) -> None:
        """The iterations from here on cannot be written out."""
        paths, ends = self._paths, list[Path]()

        def infer_state() -> None:
            self._iteration(number)
            ends.append(paths.here())

        checkpoint, self._may_roll = paths.checkpoint(), True
        with contextlib.suppress(Ended):
            if_(going, infer_state, None)
        takes_all = self._iterations.is_limited and not has_written_exits(checkpoint)
        if self._roll(number, going, checkpoint, ends):
            return
        if not self._may_roll and self._obstacle:
            self._trace.stop(self._obstacle)

        def peel() -> None:
            count = self._iterations.count() if takes_all else None
            with self._trace.budget.written_out(count, paths.max_iterations):
                goes_on = self._iteration(number)
            self._go_on(number + 1, goes_on)

        if_(going, peel, None)

    def _roll(self, number: int, going: Any, checkpoint: Checkpoint, ends: list[Path]) -> bool:
        """Take back the iteration that showed the state, and try to make a loop of the rest."""
        paths, is_careful = self._paths, self._trace.avoids_copies
        try:
            plan = Plan(checkpoint, ends)
            paths.return_to(checkpoint)
            if is_careful and not self._peeled:
                # After one iteration, most variables no longer hold the arrays that they started
                # with.
                self._peeled += 1
                return False
            limit = self._too_many() if self._iterations.is_limited else None
            count = self._iterations.count
            roll(Course(number, going, count, self._iteration, limit, self._site), plan)
        except (Refusal, Exception) as reason:
            if isinstance(reason, Aliased) and not is_careful:
                raise
            paths.return_to(checkpoint)
            self._obstacle = self._obstacle or _as_refusal(reason)
            self._peeled += 1
            self._may_roll = self._peeled <= _MOST_PEELED and isinstance(
                reason, Mismatch | Exception
            )
            return False
        return True


def _is_long(count: int | None, number: int, weight: int, spent: int, has_exit: bool) -> bool:
    if not weight and not has_exit:
        return False
    if count is None:
        return has_exit or spent + weight > _MOST_UNROLLED_IF_FEW
    left = count - number
    budget = (
        _MOST_UNROLLED_IF_FEW if count <= _FEW_ITERATIONS else 0 if has_exit else _MOST_UNROLLED
    )
    return left > 2 and spent + weight * left > budget


def _as_refusal(reason: BaseException) -> Refusal:
    if isinstance(reason, Refusal):
        return reason
    return Refusal(f"A loop in which a later iteration raises {type(reason).__name__} ({reason})")
