"""Calls of every function in the library. `expressions` says what the names stand for.

Each module of this package has the ``TABLES`` of a family.
"""

import importlib
import pkgutil

TABLES = {}
for _module in pkgutil.iter_modules(__path__, f"{__name__}."):
    _own = getattr(importlib.import_module(_module.name), "TABLES", {})
    assert TABLES.keys().isdisjoint(_own)
    TABLES |= _own
