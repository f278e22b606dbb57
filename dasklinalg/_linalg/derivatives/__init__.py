"""The derivative of each operation, written in the language."""

from dasklinalg._linalg.derivatives import elimination, formulas, spectra

__all__ = ["elimination", "formulas", "spectra"]
