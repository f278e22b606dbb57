"""All that rewritten code calls."""

from __future__ import annotations

from typing import Any

from dasklinalg._python import sequences
from dasklinalg._python.builtins import listed
from dasklinalg._python.calls import call, where
from dasklinalg._python.control import (
    and_,
    either,
    function,
    if_,
    not_,
    or_,
    raise_,
    return_,
    truth,
    try_,
)
from dasklinalg._python.items import (
    Attributes,
    Items,
    attribute,
    attribute_to_update,
    augmented,
    bind,
    current,
    item,
    item_to_update,
    made,
    outer,
)
from dasklinalg._python.looping import break_, continue_, for_, while_
from dasklinalg._python.operators import binary, chain

__all__ = [
    "Attributes",
    "Items",
    "and_",
    "attribute",
    "attribute_to_update",
    "augmented",
    "binary",
    "bind",
    "break_",
    "call",
    "chain",
    "combined",
    "continue_",
    "current",
    "either",
    "first_of",
    "for_",
    "function",
    "if_",
    "item",
    "item_to_update",
    "listed",
    "made",
    "not_",
    "or_",
    "outer",
    "raise_",
    "return_",
    "truth",
    "try_",
    "where",
    "while_",
]


def first_of(taker: Any, fill: Any, *default: Any) -> Any:
    """``next`` of a generator expression, which is a loop that returns its first item."""
    if taker is not next:
        return call(taker, iter(listed(fill)), *default)

    def search() -> Any:
        fill(return_)
        return default[0] if default else raise_(StopIteration)

    return function(search, lambda: (), lambda: (), ())


def combined(combiner: Any, *arguments: Any, **keywords: Any) -> Any:
    """A call of ``zip``, ``enumerate`` or ``reversed`` that a ``for`` runs over."""
    iterables = arguments[:1] if combiner is enumerate else arguments
    parts = [sequences.turns_of(x, item) for x in iterables]
    if combiner in (zip, enumerate, reversed) and parts and None not in parts:
        return sequences.combined(combiner, parts, *arguments[len(parts) :], **keywords)  # type: ignore[arg-type]
    return call(combiner, *map(sequences.one_by_one, arguments), **keywords)
