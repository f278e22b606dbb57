"""Whether the package's files are still those that this process began to import."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


def _stamps(source: Path) -> dict[str, tuple[int, ...]]:
    """What tells apart the versions of a module, of those under a folder, or of their zip."""
    if os.path.isdir(source):
        files = []
        for folder, inner, names in os.walk(source):
            inner[:] = [name for name in inner if name != "__pycache__"]
            files += [os.path.join(folder, x) for x in names if x.endswith((".py", ".pyc"))]
    else:
        files = [str(path) for path in (source, *source.parents) if os.path.isfile(path)]
    stamps: dict[str, tuple[int, ...]] = {}
    for file in files:
        with contextlib.suppress(OSError):
            status = os.stat(file)
            stamps[file] = status.st_ino, status.st_size, status.st_mtime_ns
    return stamps


_AT_IMPORT = _stamps(_PACKAGE)


def has_changed(source: Path) -> bool:
    """Of a module or a folder of the package."""
    if not source.is_relative_to(_PACKAGE):
        return False
    enclosing = {str(path) for path in (source, *source.parents)}
    inside = os.path.join(source, "")
    before = {x: y for x, y in _AT_IMPORT.items() if x in enclosing or x.startswith(inside)}
    return _stamps(source) != before
