"""Makes a fork wait for the work that it would break.

Only the forking thread lives on in a child, so a lock that another thread holds stays locked there
for good. Our own locks can be replaced in the child, but not those of imports, LLVM or BLAS.
"""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

#: A forking thread holds this, so that no new work starts while it waits for the old.
_turnstile = threading.RLock()
#: For each thread that is delaying forks, a lock that it holds until it is done.
_delays: dict[int, threading.RLock] = {}
_foreign_locks: list[AbstractContextManager[Any]] = []


class _Fork(threading.local):
    def __init__(self) -> None:
        self.locks = ExitStack()


_fork = _Fork()


@contextmanager
def delaying_forks() -> Iterator[None]:
    """Other threads fork only before or after this block. Any number of threads may be in one.

    Enter it before taking a lock, not while holding one: it waits for a fork that has begun.
    """
    thread = threading.get_ident()
    if thread in _delays:
        yield
        return
    delay = threading.RLock()
    with delay:
        try:
            with _turnstile:
                _delays[thread] = delay
            yield
        finally:
            _delays.pop(thread, None)


def hold_during_forks(lock: AbstractContextManager[Any]) -> None:
    """For a library's reentrant lock, which code other than ours may take too."""
    _foreign_locks.append(lock)


def in_every_child(reset: Callable[[], object]) -> None:
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=reset)


def _prepare() -> None:
    _fork.locks.enter_context(_turnstile)
    for delay in _delays.copy().values():
        _fork.locks.enter_context(delay)
    # Last, since the work that was waited for may have needed them.
    for lock in _foreign_locks:
        _fork.locks.enter_context(lock)


def _resume() -> None:
    _fork.locks.close()


if sys.platform != "win32":
    os.register_at_fork(before=_prepare, after_in_parent=_resume, after_in_child=_resume)
