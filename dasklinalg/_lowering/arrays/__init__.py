"""A graph as array code, for NumPy and CuPy alike. Every value has one batch axis in front."""

from dasklinalg._lowering.arrays.evaluation import array_solver

__all__ = ["array_solver"]
