"""The statistics, spectra, splines and solvers of SciPy, with a module for each family.

A module has ``CASES``. Each key is a case as in `benchmarks.vocabulary`. Its value does the same
for a whole block with SciPy's own ``axis=-1``, or is None if SciPy has no such form. A module may
also have a ``PRELUDE`` with what its cases need, and ``WITHOUT_CASES`` as the vocabulary has.
"""

import importlib
import pkgutil

_MODULES = {
    x.name: importlib.import_module(f"{__name__}.{x.name}") for x in pkgutil.iter_modules(__path__)
}
FAMILIES: dict[str, dict[str, str | None]] = {name: x.CASES for name, x in _MODULES.items()}
WITHOUT_CASES = [y for x in _MODULES.values() for y in getattr(x, "WITHOUT_CASES", {}).values()]
PRELUDE = "".join(getattr(x, "PRELUDE", "") for x in _MODULES.values())
