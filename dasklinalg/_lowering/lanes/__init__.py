"""A graph as traced code, in which each vector lane works on a matrix of its own."""

from pathlib import Path

from dasklinalg._language import problem
from dasklinalg._lowering import doubts

#: The files and folders from which a graph is traced, whatever the target.
SOURCES = (Path(__file__).parent, Path(problem.__file__), Path(doubts.__file__))
