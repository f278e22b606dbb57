"""The language for one matrix, in which operations are defined and vectorized functions run.

It is NumPy: a function runs once on tracers, and what it does to them is traced as a graph.
Importing the modules below is what gives the tracers their vocabulary.
"""

from dasklinalg._frontend.tracers import (
    arranging,
    dispatch,
    elementwise,
    indexing,
    products,
    reductions,
)

__all__ = ["arranging", "dispatch", "elementwise", "indexing", "products", "reductions"]
