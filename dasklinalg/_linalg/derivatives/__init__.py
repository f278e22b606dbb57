"""The derivative of each operation, written on tracers."""

from dasklinalg._linalg.derivatives import banded, elimination, formulas, spectra

__all__ = ["banded", "elimination", "formulas", "spectra"]
