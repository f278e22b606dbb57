"""Integers, variables and control flow that write LLVM IR as Python runs over them.

A traced function runs once, at compile time. Python's own ``if`` and ``for`` therefore decide
what code is written, while `when`, `span` and `repeat` become branches and loops of that code.
A value that changes across their bodies must live in a `Cell`. Python integers stay Python
integers, so a loop whose length is known at compile time is unrolled.
"""

from __future__ import annotations

import contextlib
import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any, Generic, Self, TypeVar

from llvmlite import ir

from dasklinalg._common.contexts import setting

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

    #: The value, if it follows from constants. `when` then writes no branch.
    known: bool | None = None

    def __and__(self, other: Self | bool) -> Self:
        return self._combined("and_", other, deciding=False)

    def __or__(self, other: Self | bool) -> Self:
        return self._combined("or_", other, deciding=True)

    __rand__, __ror__ = __and__, __or__

    def _combined(self, instruction: str, other: Any, deciding: bool) -> Self:
        other = _known_flag(other) if isinstance(other, bool) else other
        if self.known is None and other.known is None:
            return type(self)(getattr(builder(), instruction)(self.ir, other.ir))
        return self if self.known is deciding or other.known is (not deciding) else other

    def __invert__(self) -> Self:
        return type(self)(builder().not_(self.ir))


def _known_flag(value: bool) -> Flag:
    flag = Flag(ir.IntType(1)(value))
    flag.known = value
    return flag


def negated(condition: Flag | bool) -> Flag | bool:
    if isinstance(condition, bool):
        return not condition
    return ~condition if condition.known is None else not condition.known


def as_ir(number: Size) -> ir.Value:
    return number.ir if isinstance(number, Integer) else INT64(number)


def known(number: Size) -> int | None:
    """The value of a size, if it follows from constants. Loops over it need not be unrolled."""
    if isinstance(number, Integer):
        return number.ir.constant if isinstance(number.ir, ir.Constant) else None
    return number


def _computed(instruction: str, fold: Callable[[int, int], int], x: Size, y: Size) -> ir.Value:
    first, second = known(x), known(y)
    if first is not None and second is not None:
        return INT64(fold(first, second))
    return getattr(builder(), instruction)(as_ir(x), as_ir(y))


def _arithmetic(
    instruction: str, fold: Callable[[int, int], int], neutral: int | None = None
) -> Callable[[Integer, Size], Integer]:
    def method(self: Integer, other: Size) -> Integer:
        if isinstance(other, int) and other == neutral:
            return self
        return Integer(_computed(instruction, fold, self, other))

    return method


def _comparison(symbol: str, fold: Callable[[int, int], bool]) -> Callable[[Integer, Size], Flag]:
    def method(self: Integer, other: Size) -> Flag:
        first, second = known(self), known(other)
        if first is not None and second is not None:
            return _known_flag(fold(first, second))
        return Flag(builder().icmp_signed(symbol, self.ir, as_ir(other)))

    return method


class Integer(Traced):
    """A 64-bit size, index or address."""

    def __init__(self, value: ir.Value, base: ir.Value | None = None, offset: int = 0) -> None:
        super().__init__(value)
        # Kept as a base plus a constant, so that the length of a[i : i + 4] is known to be 4.
        self._base, self._offset = value if base is None else base, offset

    def __add__(self, other: Size) -> Integer:
        if isinstance(other, int) and other == 0:
            return self
        total = _computed("add", operator.add, self, other)
        if isinstance(other, Integer):
            return Integer(total)
        return Integer(total, self._base, self._offset + other)

    def __sub__(self, other: Size) -> Size:
        if isinstance(other, int):
            return self + -other
        if other._base is self._base:
            return self._offset - other._offset
        return Integer(_computed("sub", operator.sub, self, other))

    __radd__ = __add__
    __mul__ = __rmul__ = _arithmetic("mul", operator.mul, 1)
    __and__ = _arithmetic("and_", operator.and_)
    __or__ = _arithmetic("or_", operator.or_)
    __rshift__ = _arithmetic("lshr", operator.rshift, 0)
    __lt__ = _comparison("<", operator.lt)
    __le__ = _comparison("<=", operator.le)
    __gt__ = _comparison(">", operator.gt)
    __ge__ = _comparison(">=", operator.ge)
    __eq__ = _comparison("==", operator.eq)  # type: ignore[assignment]
    __ne__ = _comparison("!=", operator.ne)  # type: ignore[assignment]

    def __rsub__(self, other: int) -> Integer:
        return Integer(_computed("sub", operator.sub, other, self))

    def __rlshift__(self, other: int) -> Integer:
        return Integer(builder().shl(INT64(other), self.ir))

    @classmethod
    def address_of(cls, pointer: ir.Value) -> Integer:
        return cls(builder().ptrtoint(pointer, INT64))

    def pointer(self) -> ir.Value:
        return builder().inttoptr(self.ir, builder().pointer_type)


Size = int | Integer


def at_run_time(number: Size) -> Integer:
    return Integer(as_ir(number))


def choose(condition: Flag | bool, if_true: Size, if_false: Size) -> Size:
    if isinstance(condition, bool):
        return if_true if condition else if_false
    if condition.known is not None:
        return at_run_time(if_true if condition.known else if_false)
    return Integer(builder().select(condition.ir, as_ir(if_true), as_ir(if_false)))


def smaller(first: Size, second: Size) -> Size:
    return choose(first < second, first, second)


def larger(first: Size, second: Size) -> Size:
    return choose(first > second, first, second)


def pieces(length: Size, each: Size) -> Integer:
    """How many of that length it takes to cover ``length``."""
    return Integer(_computed("udiv", operator.floordiv, length + (each - 1), each))


def at_entry() -> contextlib.AbstractContextManager[None]:
    """Write code that runs once, before the body of the function."""
    return builder().goto_entry_block()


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

    def __init__(self, initial: T, is_static: bool = False) -> None:
        """A static one gets its constant initial value once for each call of the function."""
        self._kind = type(initial)
        self.slots = [(stack_slots(part.type), part.type) for part in initial.parts]
        with at_entry() if is_static else contextlib.nullcontext():
            self.value = initial

    @property
    def value(self) -> T:
        return self._kind.from_parts([builder().load(slot, typ=typ) for slot, typ in self.slots])

    @value.setter
    def value(self, new: T) -> None:
        for part, (slot, _) in zip(new.parts, self.slots, strict=True):
            builder().store(part, slot)


def when(condition: Flag | bool) -> Iterator[None]:
    """``for _ in when(condition)`` runs its body only if the condition holds.

    It is a loop, since a ``with`` statement cannot skip its body at compile time.
    """
    holds = condition.known if isinstance(condition, Flag) else condition
    if isinstance(condition, Flag) and holds is None:
        with builder().if_then(condition.ir):
            yield
    elif holds:
        yield


def seldom(condition: Flag) -> Iterator[None]:
    """A `when` whose body LLVM keeps out of the way, with no claim on the registers."""
    with builder().if_then(condition.ir, likely=False):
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
    if (known_length := known(length)) is not None and known_length * step <= 0:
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


@contextlib.contextmanager
def writing(function: ir.Function, address_space: int = 0) -> Iterator[ir.IRBuilder]:
    """``address_space`` is where the integers point that are used as addresses."""
    function.attributes.add("nounwind")
    entry, start = function.append_basic_block(), function.append_basic_block()
    code = ir.IRBuilder(entry)
    code.pointer_type = ir.PointerType(addrspace=address_space)
    code.branch(start)
    code.position_at_end(start)
    with setting(_builder, code):
        yield code


def subroutine(body: Body, arity: int) -> Callable[..., Integer]:
    """Trace ``body`` once, and return what calls it. It sees no values but its arguments."""
    module = builder().module
    signature = ir.FunctionType(INT64, [INT64] * arity)
    function = ir.Function(module, signature, module.get_unique_name("subroutine"))
    function.linkage = "internal"
    function.attributes.add("noinline")
    with writing(function) as code:
        code.ret(as_ir(body(map(Integer, function.args))))
    return lambda *arguments: Integer(builder().call(function, list(map(as_ir, arguments))))


def trace(body: Body) -> ir.Module:
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(INT64, [POINTER]), ENTRY_POINT)

    def arguments() -> Iterator[Integer]:
        for position in itertools.count():
            with at_entry():
                address = code.gep(function.args[0], [INT64(position)], source_etype=INT64)
                argument = Integer(code.load(address, typ=INT64, align=1))
            yield argument

    with writing(function) as code:
        code.ret(as_ir(body(arguments())))
    return module
