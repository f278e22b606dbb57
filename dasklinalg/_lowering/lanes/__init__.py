"""A graph as traced code, in which each vector lane works on a matrix of its own."""

from pathlib import Path

from dasklinalg._language import graph, kinds, problem
from dasklinalg._lowering import doubts

#: The files and folders from which a graph is traced, whatever the target.
SOURCES = (
    Path(__file__).parent,
    *(Path(str(module.__file__)) for module in (graph, kinds, problem, doubts)),
)
