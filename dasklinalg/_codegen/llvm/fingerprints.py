"""Fingerprints of the code that kernels are traced from, however it is installed."""

from __future__ import annotations

import functools
import hashlib
import zipfile
from collections.abc import Iterator
from pathlib import Path

from dasklinalg._common.installation import has_changed


@functools.cache
def digest(source: Path) -> bytes | None:
    """Of a module, or of the modules under a folder, which must all have been imported.

    None if there are none to read, or if the files no longer hold the code that this process runs.
    """
    try:
        existing = next(path for path in (source, *source.parents) if path.exists())
        if existing == source:
            modules = list(_modules(source))
        else:
            # A module that was imported from a zip has a path that leads through the archive.
            with zipfile.ZipFile(existing) as archive:
                member = zipfile.Path(archive).joinpath(*source.relative_to(existing).parts)
                modules = list(_modules(member))
    except (OSError, zipfile.BadZipFile):
        return None
    if not modules or has_changed(source):
        return None
    return hashlib.sha256(b"".join(modules)).digest()


def _modules(path: Path | zipfile.Path) -> Iterator[bytes]:
    if path.is_dir():
        # What __pycache__ holds comes and goes. Bytecode elsewhere stands in for its source.
        entries = {entry.name: entry for entry in path.iterdir() if entry.name != "__pycache__"}
        for name in sorted(entries):
            yield from _modules(entries[name])
    elif path.name.endswith((".py", ".pyc")):
        yield hashlib.sha256(path.name.encode() + b"\0" + path.read_bytes()).digest()
