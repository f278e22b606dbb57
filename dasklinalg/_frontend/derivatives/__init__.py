"""Forward derivatives: a function is traced as a graph, which is replayed with tangents.

Each rule is written in the language, so what it traces can be differentiated in its turn.
"""

from dasklinalg._frontend.derivatives import entrywise, structure

__all__ = ["entrywise", "structure"]
