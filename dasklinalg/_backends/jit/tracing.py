"""Integers, variables and control flow that write LLVM IR as Python runs over them.

A traced function runs once, at compile time. Python's own ``if`` and ``for`` therefore decide
what code is written, while `when`, `span` and `repeat` become branches and loops of that code.
A value that changes across their bodies must live in a `Cell`. Python integers stay Python
integers, so a loop whose length is known at compile time is unrolled.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, Generic, Self, TypeVar

from llvmlite import ir

ENTRY_POINT = "kernel"
INT64 = ir.IntType(64)
POINTER = ir.PointerType()

_builder: ContextVar[ir.IRBuilder] = ContextVar("builder")


def builder() -> ir.IRBuilder:
    return _builder.get()


class Traced:
    """A value of the compiled code, made of one or more LLVM values."""

    def __init__(self, value: ir.Value) -> None:
        self.ir = value

    @property
    def parts(self) -> Sequence[ir.Value]:
        return (self.ir,)

    @classmethod
    def from_parts(cls, parts: Sequence[ir.Value]) -> Self:
        return cls(*parts)

    def __bool__(self) -> bool:
        raise TypeError("this value is known only at run time: use when() or where()")


class Flag(Traced):
    """A truth value, or one for each lane."""

    def __and__(self, other: Self) -> Self:
        return type(self)(builder().and_(self.ir, other.ir))

    def __or__(self, other: Self) -> Self:
        return type(self)(builder().or_(self.ir, other.ir))

    def __invert__(self) -> Self:
        return type(self)(builder().not_(self.ir))


def as_ir(number: Size) -> ir.Value:
    return number.ir if isinstance(number, Integer) else INT64(number)


def _arithmetic(instruction: str, neutral: int | None = None) -> Callable[[Integer, Size], Integer]:
    def method(self: Integer, other: Size) -> Integer:
        if isinstance(other, int) and other == neutral:
            return self
        return Integer(getattr(builder(), instruction)(self.ir, as_ir(other)))

    return method


def _comparison(operator: str) -> Callable[[Integer, Size], Flag]:
    return lambda self, other: Flag(builder().icmp_signed(operator, self.ir, as_ir(other)))


class Integer(Traced):
    """A 64-bit size, index or address."""

    def __init__(self, value: ir.Value, base: ir.Value | None = None, offset: int = 0) -> None:
        super().__init__(value)
        # Kept as a base plus a constant, so that the length of a[i : i + 4] is known to be 4.
        self._base, self._offset = value if base is None else base, offset

    def __add__(self, other: Size) -> Integer:
        if isinstance(other, Integer):
            return Integer(builder().add(self.ir, other.ir))
        if other == 0:
            return self
        return Integer(builder().add(self.ir, INT64(other)), self._base, self._offset + other)

    def __sub__(self, other: Size) -> Size:
        if isinstance(other, int):
            return self + -other
        if other._base is self._base:
            return self._offset - other._offset
        return Integer(builder().sub(self.ir, other.ir))

    __radd__ = __add__
    __mul__ = __rmul__ = _arithmetic("mul", 1)
    __and__ = _arithmetic("and_")
    __xor__ = _arithmetic("xor")
    __rshift__ = _arithmetic("lshr", 0)
    __lt__ = _comparison("<")
    __le__ = _comparison("<=")
    __gt__ = _comparison(">")
    __ge__ = _comparison(">=")
    __eq__ = _comparison("==")  # type: ignore[assignment]
    __ne__ = _comparison("!=")  # type: ignore[assignment]

    def __rsub__(self, other: int) -> Integer:
        return Integer(builder().sub(INT64(other), self.ir))

    def __rlshift__(self, other: int) -> Integer:
        return Integer(builder().shl(INT64(other), self.ir))

    def pointer(self) -> ir.Value:
        return builder().inttoptr(self.ir, POINTER)


Size = int | Integer


def at_run_time(number: Size) -> Integer:
    return Integer(as_ir(number))


def choose(condition: Flag | bool, if_true: Size, if_false: Size) -> Size:
    if isinstance(condition, bool):
        return if_true if condition else if_false
    return Integer(builder().select(condition.ir, as_ir(if_true), as_ir(if_false)))


def smaller(first: Size, second: Size) -> Size:
    return choose(first < second, first, second)


@contextlib.contextmanager
def at_entry() -> Iterator[None]:
    """Write code that runs once, before the body of the function."""
    with builder().goto_entry_block():
        yield


def stack_slots(element: ir.Type, count: int = 1) -> ir.Value:
    """A pointer to room on the stack, which LLVM turns into registers where it can."""
    with at_entry():
        slots = builder().alloca(ir.ArrayType(element, count))
    # llvmlite still gives an alloca a typed pointer, which LLVM itself no longer has.
    slots.type = POINTER
    return slots


T = TypeVar("T", bound=Traced)


class Cell(Generic[T]):
    """A variable of the compiled code."""

    def __init__(self, initial: T) -> None:
        self._kind = type(initial)
        self._slots = [(stack_slots(part.type), part.type) for part in initial.parts]
        self.value = initial

    @property
    def value(self) -> T:
        return self._kind.from_parts([builder().load(slot, typ=typ) for slot, typ in self._slots])

    @value.setter
    def value(self, new: T) -> None:
        for part, (slot, _) in zip(new.parts, self._slots, strict=True):
            builder().store(part, slot)


def when(condition: Flag | bool) -> Iterator[None]:
    """``for _ in when(condition)`` runs its body only if the condition holds.

    It is a loop, since a ``with`` statement cannot skip its body at compile time.
    """
    if isinstance(condition, Flag):
        with builder().if_then(condition.ir):
            yield
    elif condition:
        yield


def repeat(condition: Callable[[], Flag]) -> Iterator[None]:
    """``for _ in repeat(condition)`` is a ``while`` loop."""
    test, body, done = (builder().append_basic_block() for _ in range(3))
    builder().branch(test)
    builder().position_at_end(test)
    builder().cbranch(condition().ir, body, done)
    builder().position_at_end(body)
    yield
    builder().branch(test)
    builder().position_at_end(done)


def span(start: Size, stop: Size | None = None, step: int = 1) -> Iterator[Size]:
    """Like ``range``."""
    if stop is None:
        start, stop = 0, start
    if isinstance(length := stop - start, int):
        yield from (start + offset for offset in range(0, length, step))
        return
    counter, bound = Cell(at_run_time(start)), stop
    for _ in repeat(lambda: counter.value < bound if step > 0 else counter.value > bound):
        index = counter.value
        yield index
        counter.value = index + step


def backwards(stop: Size) -> Iterator[Size]:
    """Like ``reversed(range(stop))``."""
    return span(stop - 1, -1, -1)


def call_intrinsic(name: str, result: ir.Type, *arguments: ir.Value) -> Any:
    module = builder().module
    if name not in module.globals:
        ir.Function(module, ir.FunctionType(result, [value.type for value in arguments]), name)
    return builder().call(module.globals[name], arguments)


#: Takes the call's integer arguments one by one from an iterator, and returns an integer.
Body = Callable[[Iterator[Integer]], Size]


def trace(body: Body) -> ir.Module:
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(INT64, [POINTER]), ENTRY_POINT)
    function.attributes.add("nounwind")
    entry, start = function.append_basic_block(), function.append_basic_block()
    code = ir.IRBuilder(entry)
    code.branch(start)
    code.position_at_end(start)

    def arguments() -> Iterator[Integer]:
        position = 0
        while True:
            with at_entry():
                address = code.gep(function.args[0], [INT64(position)], source_etype=INT64)
                argument = Integer(code.load(address, typ=INT64, align=1))
            yield argument
            position += 1

    token = _builder.set(code)
    try:
        code.ret(as_ir(body(arguments())))
    finally:
        _builder.reset(token)
    return module
