"""The language for one item, in which operations are defined and vectorized functions run.

It is NumPy: a function runs once on tracers, and what it does to them is traced as a graph.
Importing the modules below registers the functions that all others are written with.
"""

from dasklinalg._frontend.tracers import (  # noqa: F401
    arranging,
    dispatch,
    elementwise,
    indexing,
    products,
    reductions,
    values,
)

values.Array.dispatcher = dispatch
