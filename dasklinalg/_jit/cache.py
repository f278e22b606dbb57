"""The disk cache of compiled code.

Each kernel is one file, renamed into place and headed by its own checksum. So workers need no
lock, and a damaged file is a miss. Where nothing can be written, every process compiles.
"""

from __future__ import annotations

import contextlib
import hashlib
import logging
import os
import uuid
from pathlib import Path

from dasklinalg._jit.fingerprints import digest

_logger = logging.getLogger("dasklinalg")
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def _folder() -> Path:
    if chosen := os.environ.get("DASKLINALG_CACHE_DIR"):
        return Path(os.path.expanduser(chosen))
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "dasklinalg")


def path_for(name: str, sources: tuple[Path, ...], host: str) -> Path | None:
    """None if a source cannot be read, since a file of another release could then be a hit."""
    key = name.encode() + host.encode()
    for source in sources:
        if (fingerprint := digest(source)) is None:
            _logger.info("A compiled kernel is not cached, since %s cannot be read", source)
            return None
        key += fingerprint
    return _folder() / f"{name.split()[0]}-{hashlib.sha256(key).hexdigest()[:32]}.kernel"


def _checksum(path: Path, code: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + code).digest()


def read(path: Path) -> bytes | None:
    try:
        content = path.read_bytes()
    except OSError:
        return None
    checksum, code = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
    return code if checksum == _checksum(path, code) else None


def write(path: Path, code: bytes) -> None:
    draft = path.with_suffix(f".{uuid.uuid4().hex}.draft")
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft.write_bytes(_checksum(path, code) + code)
        draft.replace(path)
    except OSError as error:
        _logger.info("A compiled kernel could not be cached: %s", error)
        with contextlib.suppress(OSError):
            draft.unlink()
