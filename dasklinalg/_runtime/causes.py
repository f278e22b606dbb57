"""What the info codes of a call mean."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence

from dasklinalg._common.errors import NON_FINITE
from dasklinalg._frontend.tracers.refusals import quoted
from dasklinalg._ir.blame import Blame
from dasklinalg._ir.graph import Line
from dasklinalg._ir.sites import Site, decoded

#: A step may have a code for each of 100,000 pivots. So many of its first are listed, and its last.
_LISTED_PLACES = 100
#: A loop that is written out may raise with another text in each iteration.
_MOST_TEXTS = 4


class Cause(str):
    """A text that ends with the lines to blame, as a traceback quotes them."""

    #: Without the lines.
    text: str
    #: The first of them. A single operation has none.
    line: Line | None

    @classmethod
    def of(cls, reasons: Iterable[tuple[str, Line | None]]) -> Cause:
        """Several steps may give one code."""
        reasons = list(reasons)
        texts = list(dict.fromkeys(text for text, _ in reasons))
        lines = list(dict.fromkeys(line for _, line in reasons if line))
        text = "; or ".join(texts[:_MOST_TEXTS]) + "; or others" * (len(texts) > _MOST_TEXTS)
        cause = cls(text + "".join(map(quoted, lines)))
        cause.text, cause.line = text, lines[0] if lines else None
        return cause


class Causes(dict[int, Cause]):
    """The cause of each info code. A code that is not listed can still be looked up."""

    def __init__(
        self,
        blames: Sequence[Blame],
        names_steps: bool,
        open_sites: Sequence[Site],
        occurring: Iterable[int] = (),
    ) -> None:
        self._blames = [blame for blame in blames if not blame.is_callback]
        self._names_steps, self._open_sites = names_steps, open_sites
        listed = ((*x.codes[:_LISTED_PLACES], *x.codes[-1:]) for x in self._blames)
        codes = {NON_FINITE, 0, *itertools.chain(*listed), *occurring}
        super().__init__({code: self.__missing__(code) for code in sorted(codes)})

    def __missing__(self, code: int) -> Cause:
        if code in (NON_FINITE, 0):
            return Cause.of([("missing data" if code else "no failure", None)])
        if reasons := self._reasons(int(code)):
            return Cause.of(reasons)
        raise KeyError(code)

    def _reasons(self, code: int) -> list[tuple[str, Line | None]]:
        if blames := [blame for blame in self._blames if code in blame.codes]:
            return [self._reason(blame, code) for blame in blames]
        if digits := decoded(code):
            number, kind = digits
            lines = [x.line for x in self._open_sites if x.code(kind) == code]
            return [(kind, line) for line in lines] or [(f"{kind} in line {number}", None)]
        if code < 0:
            return []
        # An iteration that has not converged may give a code beyond the size of its matrix.
        reasons = [self._reason(x, code) for x in self._blames if x.step and 1 in x.codes]
        unforeseen = f"a step of linear algebra or a fit has given the code {code}", None
        return [unforeseen] if self._open_sites or not reasons else reasons

    def _reason(self, blame: Blame, code: int) -> tuple[str, Line | None]:
        step = f"{blame.step}: " if self._names_steps and blame.step else ""
        return step + blame.cause_of(code), blame.line
