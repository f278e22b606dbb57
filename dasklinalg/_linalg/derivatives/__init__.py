"""The derivative of each operation, written on tracers."""

from dasklinalg._linalg.derivatives import elimination, formulas, spectra

__all__ = ["elimination", "formulas", "spectra"]
