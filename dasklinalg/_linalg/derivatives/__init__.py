"""The derivative of each operation, written on tracers."""

from dasklinalg._linalg.derivatives import banded, control, elimination, formulas, schur, spectra

__all__ = ["banded", "control", "elimination", "formulas", "schur", "spectra"]
