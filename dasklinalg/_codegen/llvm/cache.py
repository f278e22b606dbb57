"""The disk cache of compiled code.

Each kernel is one file, renamed into place and headed by its own checksum. So workers need no
lock, and a damaged file is a miss. Where nothing can be written, every process compiles.
"""

from __future__ import annotations

import contextlib
import hashlib
import logging
import os
import threading
import uuid
from collections.abc import Callable
from pathlib import Path
from weakref import WeakValueDictionary

from dasklinalg._codegen.llvm.fingerprints import digest
from dasklinalg._codegen.llvm.pruning import count_towards_limit
from dasklinalg._common.caches import LRU
from dasklinalg._common.errors import TooSlow
from dasklinalg._common.forks import delaying_forks, in_every_child
from dasklinalg._common.metering import compiling
from dasklinalg._common.version import VERSION

_logger = logging.getLogger("dasklinalg")
#: A thread waits only for the kernel that it wants.
_building: WeakValueDictionary[tuple[str, str], threading.Lock] = WeakValueDictionary()
_table_lock = threading.Lock()
#: What could not be written, for the threads that waited for it.
_unfiled: LRU[tuple[str, str], bytes] = LRU(256)
#: Why the compiler was stopped. That says more about this machine and this hour than about the
#: kernel, so it spares only the other blocks of this process, and is never filed.
_given_up: LRU[tuple[str, str], str] = LRU(256)


def _folder() -> Path:
    if chosen := os.environ.get("DASKLINALG_CACHE_DIR"):
        return Path(os.path.expanduser(chosen))
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "dasklinalg")


def fetch(
    name: str, sources: tuple[Path, ...], target: str, suffix: str, build: Callable[[], bytes]
) -> bytes:
    """The code from its file, or else built and filed."""
    key = name, target
    with delaying_forks():  # Reading a zip imports codecs.
        path = path_for(name, (Path(__file__).parent, *sources), target, suffix)
        with _table_lock:
            building = _building.setdefault(key, threading.Lock())
    with building:
        if code := _unfiled.get(key) or (read(path) if path else None):
            return code
        if reason := _given_up.get(key):
            raise TooSlow(reason)
        try:
            with compiling():
                code = build()
        except TooSlow as error:
            _given_up[key] = str(error)
            _logger.warning(
                "A vectorized function has no kernel in this process, since %s. Array code may "
                "serve in its place, whose results can differ in the last bits.",
                error,
            )
            raise
        if path and write(path, code):
            count_towards_limit(path.parent, len(code))
        else:
            _unfiled[key] = code
    return code


# A kernel that another thread was compiling at a fork has left no trace but its lock.
in_every_child(_building.clear)


def path_for(name: str, sources: tuple[Path, ...], host: str, suffix: str) -> Path | None:
    """None if a source has no fingerprint, since a file of another release could be a hit."""
    key = f"{name} {host} {VERSION}".encode()
    for source in sources:
        if (fingerprint := digest(source)) is None:
            _logger.info("A kernel is not cached, as %s is unreadable or has changed", source)
            return None
        key += fingerprint
    return _folder() / f"{name.split()[0]}-{hashlib.sha256(key).hexdigest()[:32]}{suffix}"


def _checksum(path: Path, code: bytes) -> bytes:
    """As a comment, so that a file of PTX is still one that NVIDIA's tools take."""
    return f"// {hashlib.sha256(path.name.encode() + code).hexdigest()}\n".encode()


def read(path: Path) -> bytes | None:
    try:
        content = path.read_bytes()
    except OSError:
        return None
    checksum, _, code = content.partition(b"\n")
    return code if checksum + b"\n" == _checksum(path, code) else None


def write(path: Path, code: bytes) -> bool:
    draft = path.with_suffix(f".{uuid.uuid4().hex}.draft")
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft.write_bytes(_checksum(path, code) + code)
        draft.replace(path)
    except OSError as error:
        _logger.info("A compiled kernel could not be cached: %s", error)
        with contextlib.suppress(OSError):
            draft.unlink()
        return False
    return True
