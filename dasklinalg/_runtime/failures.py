"""Reading the codes that a program writes, and turning those of a block into a `BatchError`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dasklinalg._common.devices import Array, to_host
from dasklinalg._common.errors import NON_FINITE, BatchError
from dasklinalg._frontend.tracers.status import described
from dasklinalg._ir.blame import Blame, blamed
from dasklinalg._ir.sites import Site, raised_at
from dasklinalg._runtime.backends import Codes
from dasklinalg._runtime.causes import Cause, Causes

#: A `BatchError` has so many indices. A plain loop that is going to raise stops at as many.
MOST_LISTED = 100
_ADVICE = " Pass on_error="


@dataclass(frozen=True)
class Failures:
    """How the items of a call can fail, and whether that raises."""

    blames: tuple[Blame, ...]
    raises: bool
    #: Whether the program is a vectorized function, and not a single operation.
    has_steps: bool = False
    #: Whether it writes what `blamed` takes, in place of info codes. That tells steps apart.
    writes_blames: bool = False
    #: Where code runs that is not traced, and so may fail in ways that no blame foresees.
    open_sites: tuple[Site, ...] = ()

    @classmethod
    def of_operation(cls, blame: Blame, raises: bool) -> Failures:
        return cls((blame,), raises and (blame.fails or blame.raises_on_non_finite))

    @classmethod
    def of_function(
        cls, blames: Iterable[Blame], raises: bool, open_sites: Iterable[Site] = ()
    ) -> Failures:
        own = tuple(blames)
        return cls(own, raises and any(x.fails for x in own), True, raises, tuple(open_sites))

    @property
    def _raises_on_non_finite(self) -> bool:
        return not self.has_steps and self.blames[0].raises_on_non_finite

    def may_be_among(self, codes: Codes) -> bool:
        """Whether a block with these kinds of code may have to raise."""
        return self.raises and (
            Codes.POSITIVE in codes or (self._raises_on_non_finite and Codes.MISSING in codes)
        )

    def failed(self, written: Any) -> Any:
        """Which of the codes that the program has written are failures."""
        if self._raises_on_non_finite:
            return written != 0
        # One comparison is one launch on a GPU.
        can_fail = any(blame.fails for blame in self.blames)
        return written > (0 if can_fail else np.iinfo(np.int32).max)

    def causes(self, occurring: Iterable[int] = ()) -> Causes:
        return Causes(self.blames, self.has_steps, self.open_sites, occurring)

    def cause_of(self, written: int, raised: Sequence[Exception] = ()) -> Cause:
        """``raised`` has the errors of the block's callbacks, by their tickets."""
        step, cause, _ = self.explained(written, raised)
        named = [(f"{step}: {cause.text}", cause.line)]
        return Cause.of(named) if step else cause

    def explained(
        self, written: int, raised: Sequence[Exception]
    ) -> tuple[str, Cause, Exception | None]:
        """The name of the step if there are several, the cause, and the real exception if any."""
        if written == NON_FINITE:
            return "", Cause.of([("the input holds NaN or Inf", None)]), None
        if not self.has_steps:
            return "", Cause.of([(self.blames[0].cause_of(written), None)]), None
        if not self.writes_blames:
            return "", self.causes()[written], None
        blame, code = blamed(written, self.blames)
        if not (blame.is_callback and 0 < code <= len(raised)):
            return blame.step, Cause.of([(blame.cause_of(code), blame.line)]), None
        own = blame_for(error := raised[code - 1], code)
        step, line = ("", own.line) if own.line else (blame.step, blame.line)
        return step, Cause.of([(own.cause, line)]), error


def blame_for(error: Exception, code: int) -> Blame:
    """For an exception that was really raised. That of an inner call loses its advice."""
    text, site = described(error).partition(_ADVICE)[0], raised_at(error)
    return Blame("", text, range(code, code + 1), site.line if site else None)


def raise_failures(
    function: str,
    failures: Failures,
    results: Sequence[Array],
    origin: tuple[int, ...],
    sizes_known: bool,
    raised: Sequence[Exception] = (),
) -> None:
    """Raise if an item failed.

    ``results`` are the outputs and then info, which has the block's batch shape. ``origin`` is the
    batch index of its first item or, where sizes are unknown, its place in the grid of blocks.
    """
    *outputs, info = results
    if not (has_failed := failures.failed(info)).any():
        return

    failed = np.argwhere(to_host(has_failed))
    listed = failed[:MOST_LISTED]
    step, cause, error = failures.explained(int(info[tuple(listed[0])]), raised)
    if sizes_known:
        listed = listed + np.array(origin, dtype=np.intp)
    indices = [tuple(index) for index in listed.tolist()]

    if not sizes_known:
        place = f" at index {indices[0]} within block {origin} (chunk sizes are unknown)"
    else:
        place = f" at batch index {indices[0]}" if origin else ""
    step = step and f", in its step {step}"
    at_least = "At least " * (error is not None and len(failed) >= MOST_LISTED)
    others = f" {at_least}{len(failed) - 1} more in the same block failed." * (len(failed) > 1)
    filling = "NaN" if any(x.dtype.kind in "fc" for x in outputs) else "a fill value"
    filling = "-1" if failures.failed(NON_FINITE) else filling
    raise BatchError(
        f"{function} failed{place}{step}: {cause.text.rstrip('.')}.{others}{_ADVICE}'nan' to get "
        f"{filling} for such items, or return_info=True to get a code for each as well."
        + cause.removeprefix(cause.text),
        indices,
    ) from error
