"""Python code that meets a tracer without having been rewritten, and what it might do.

Its straight NumPy is traced like any other. What else it does must be noticed, and refused.
"""

from __future__ import annotations

import dis
import functools
import itertools
import sys
from types import CodeType, FrameType

from dasklinalg._common.authors import Author, author_of, is_users

#: The free variable that holds the hooks.
HOOKS = "_dl_"


def is_rewritten(code: CodeType) -> bool:
    """A block that needs no hook, such as a lone ``import``, still has one of our names."""
    return HOOKS in code.co_freevars or code.co_name.startswith(HOOKS)


def is_in_solver() -> bool:
    """Whether the innermost rewritten code that is running is one of our own solvers."""
    frame: FrameType | None = sys._getframe(1)
    while frame and not is_rewritten(frame.f_code):
        frame = frame.f_back
    return frame is not None and author_of(frame.f_code.co_filename) is Author.OURS


def asking_frame() -> FrameType | None:
    """That of the user's code, if it is what has called the method that calls this."""
    frame = sys._getframe(2)
    # Abstract classes and singledispatch ask on behalf of their caller.
    while (author := author_of(file := frame.f_code.co_filename)) is Author.LIBRARY:
        if not (file.endswith(("abc>", "abc.py", "functools.py")) and frame.f_back):
            break
        frame = frame.f_back
    return frame if author >= Author.PACKAGE else None


@functools.lru_cache(maxsize=1024)
def has_handlers(code: CodeType) -> bool:
    """Whether it has an ``except`` clause that Python itself would run."""
    names = [x.opname for x in dis.get_instructions(code)] if code.co_exceptiontable else []
    return "CHECK_EXC_MATCH" in names or ("PUSH_EXC_INFO", "POP_TOP") in itertools.pairwise(names)


def would_catch(frame: FrameType) -> bool:
    """Whether an ``except`` clause lies around the place where a generator is waiting."""
    code, place = dis.Bytecode(frame.f_code), frame.f_lasti
    entries = code.exception_entries  # type: ignore[attr-defined]
    # Each handler lies in the range of the next one out.
    while entry := next((x for x in entries if x.start <= place < x.end), None):
        place = entry.target
        first, *others = (x.opname for x in code if x.offset >= place)
        clause = list(itertools.takewhile("PUSH_EXC_INFO".__ne__, others))
        if first == "PUSH_EXC_INFO" and (clause[0] == "POP_TOP" or "CHECK_EXC_MATCH" in clause):
            return True
    return False


def unfollowed_handler(outermost: FrameType | None) -> FrameType | None:
    """A running frame of the user's, inside that one, whose ``try`` we know nothing of."""
    frame: FrameType | None = sys._getframe(1)
    while outermost and frame and frame is not outermost:
        code = frame.f_code
        if code.co_exceptiontable and is_users(code.co_filename) and has_handlers(code):
            entries = dis.Bytecode(code).exception_entries  # type: ignore[attr-defined]
            # A generator has one entry around everything, which has no clause of the user's.
            if any(x.start <= frame.f_lasti < x.end and not x.lasti for x in entries):
                return frame
        frame = frame.f_back
    return None


def may_return_truth(code: CodeType) -> bool:
    """False if all that it returns is a false constant."""
    for before, own in itertools.pairwise(dis.get_instructions(code)):
        constant = own if own.opname == "RETURN_CONST" else before
        if own.opname.startswith("RETURN") and ("CONST" not in constant.opname or constant.argval):
            return True
    return False
