"""A graph as traced code, in which each vector lane works on an item of its own."""

from pathlib import Path

from dasklinalg._codegen import doubts
from dasklinalg._ir import costs, graph, kinds, operations

#: The files and folders from which a graph is traced, whatever the target.
SOURCES = (
    Path(__file__).parent,
    *(Path(str(module.__file__)) for module in (costs, graph, kinds, operations, doubts)),
)
