"""A call of a vectorized function, once its operands are checked."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dasklinalg._api.call import Policy
from dasklinalg._api.user_function import TracedFunction, UserFunction, form_of
from dasklinalg._ir.shapes import Operand, batch_shape
from dasklinalg._runtime import BlockTask


@dataclass(frozen=True)
class VectorizedCall:
    function: UserFunction
    operands: Sequence[Operand]
    #: What was given as ``where``.
    mask: Operand | None
    #: The lengths of the core axes that the operands or the signature give.
    sizes: Mapping[str, int]
    #: Those that go to the function.
    keywords: Mapping[str, Any]
    policy: Policy
    is_eager: bool

    @property
    def every_operand(self) -> Sequence[Operand]:
        return [*self.operands, self.mask] if self.mask else self.operands

    @property
    def arrays(self) -> list[Any]:
        return [x.array for x in self.every_operand]

    @property
    def batch(self) -> tuple[Any, ...]:
        return batch_shape(self.function.name, self.every_operand)

    @property
    def with_keywords(self) -> Callable[..., Any]:
        """The user's function, of the operands alone."""
        pyfunc = self.function.pyfunc
        return functools.partial(pyfunc, **self.keywords) if self.keywords else pyfunc

    def traced(self) -> TracedFunction:
        forms = tuple(map(form_of, self.operands))
        return self.function.traced(forms, self.sizes, self.keywords, self.policy)

    def task(self, traced: TracedFunction) -> BlockTask:
        operands, name = self.every_operand, self.function.name
        return BlockTask.of(
            name, traced.program, operands, self.batch, traced.outputs, traced.failures, self.policy
        )

    def inlined(self) -> Any:
        """The call, as steps of the vectorized function that makes it."""
        where = self.mask.array if self.mask else None
        return self.function.inlined(
            self.operands, dict(self.sizes), self.keywords, self.policy, where
        )
