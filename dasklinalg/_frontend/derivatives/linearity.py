"""The entries of a function's argument in which it is linear, such as the heights of peaks."""

from __future__ import annotations

from collections.abc import Collection

from dasklinalg._ir.graph import Graph
from dasklinalg._ir.kinds import KINDS

_CONSTANT, _LINEAR, _OTHER = range(3)
_ADDITIVE = (
    *("add", "subtract", "negative", "sum", "cumsum", "where", "astype", "real", "imag", "complex"),
    *("reshape", "concatenate", "take", "put", "scatter_add", "fill_forward"),
)


def _is_linear(graph: Graph, places: Collection[int]) -> bool:
    """In these entries of the first operand together. False if that is not plain to see."""
    degrees = [_LINEAR]
    for step in graph.steps[1:]:
        own = [degrees[i] for i in step.inputs]
        if step.kind == "slice" and step.inputs == (0,):
            ((start, stride),) = step.detail
            taken = range(graph.steps[0].size)[start :: stride or 1][: step.size]
            degree = _LINEAR if any(place in taken for place in places) else _CONSTANT
        elif step.kind in _ADDITIVE or KINDS[step.kind].family == "view":
            degree = max(own)
        elif step.kind in ("multiply", "matmul") or (step.kind == "divide" and not own[1]):
            degree = sum(own)
        else:
            degree = _OTHER if any(own) else _CONSTANT
        degrees.append(degree)
    return degrees[graph.results[0]] == _LINEAR


def linear_places(graph: Graph) -> list[int]:
    found: list[int] = []
    for place in range(graph.steps[0].size):
        if _is_linear(graph, [*found, place]):
            found.append(place)
    return found
