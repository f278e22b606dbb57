"""Which items take the steps that are being traced."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(eq=False)
class ExecutionMask:
    """A set of items. Steps that are traced under it mean nothing for the others."""

    #: The step that is true for those in it, and false for all others. None for all items.
    step: int | None = None
    #: One that includes it.
    parent: ExecutionMask | None = None
    #: The rest of the parent, and the step that is true for this half of it.
    sibling: ExecutionMask | None = None
    condition: int | None = None
    #: Of a union.
    parts: tuple[ExecutionMask, ...] = ()
    #: Whether all its items have failed, so that it is no matter what they go on to do.
    has_failed: bool = False

    def includes(self, other: ExecutionMask | None) -> bool:
        while other is not None and other is not self:
            other = other.parent
        return other is self

    def excludes(self, other: ExecutionMask) -> bool:
        """False if that is not known."""
        own: ExecutionMask | None = self
        while own and not (own.sibling and own.sibling.includes(other)):
            own = own.parent
        return own is not None


@dataclass(eq=False)
class Scope:
    """The whole function, or the body of a loop."""

    #: Of the steps that every iteration takes.
    base: ExecutionMask
    parent: Scope | None = None
    #: Of the loop itself.
    entry: ExecutionMask | None = None
    depth: int = 0
    is_open: bool = True
