"""Keeping the folder of compiled code within bounds."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path

MOST_BYTES = 1 << 28
#: A smaller file counts as this much, which bounds their number too.
_LEAST_FILE_BYTES = 1 << 15
#: A process looks through the folder at its first write, and after each such share of the limit.
_SHARE = 64
#: The folder may be one that holds a user's files too. A draft is left by a killed writer.
_OURS = re.compile(r"\w+-[0-9a-f]{32}\.(kernel|ptx|[0-9a-f]{32}\.draft)")

#: By folder, what this process may yet write before it looks again.
_room: dict[Path, int] = {}


def count_towards_limit(folder: Path, size: int) -> None:
    """For a file that was just written."""
    _room[folder] = _room.get(folder, 0) - max(size, _LEAST_FILE_BYTES)
    if _room[folder] < 0:
        _room[folder] = MOST_BYTES // _SHARE
        _prune(folder, MOST_BYTES - MOST_BYTES // _SHARE)


def _prune(folder: Path, limit: int) -> None:
    """Delete the files that were used longest ago. Whoever misses one compiles it anew."""
    files = []
    with contextlib.suppress(OSError), os.scandir(folder) as entries:
        for entry in filter(lambda entry: _OURS.fullmatch(entry.name), entries):
            with contextlib.suppress(OSError):
                status = entry.stat()
                last_use = max(status.st_atime_ns, status.st_mtime_ns)
                files.append((last_use, max(status.st_size, _LEAST_FILE_BYTES), entry.path))
    for _, size, path in sorted(files, reverse=True):
        if (limit := limit - size) < 0:
            with contextlib.suppress(OSError):
                os.unlink(path)
