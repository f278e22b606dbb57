"""The verifier, the printer and the costs, on graphs that are written by hand."""

import numpy as np
import pytest

from dasklinalg._ir import costs
from dasklinalg._ir.callbacks import Callback
from dasklinalg._ir.graph import Graph, Line, Step
from dasklinalg._ir.inspection import printed, verify

FLOAT, BOOL, CODE = map(np.dtype, "d?i")
CALLBACK = Callback("j0", "ufunc", 0, (((3,), FLOAT),))
STEPS = (
    Step("operand", (), (3,), FLOAT, 0),
    Step("each_item", (), (), BOOL),
    Step("callback", (1, 0), (), CODE, CALLBACK),
    Step("pick", (2,), (3,), FLOAT, 0),
    Step("sum", (3,), (), FLOAT, 1),
)


def test_a_graph_prints_with_its_lines():
    graph = Graph(STEPS, (4,), (None, None, *[Line("job.py", 7)] * 2, Line("job.py", 8)))
    verify(graph)
    assert printed(graph).splitlines() == [
        "%0: float64[3] = operand(0)",
        "%1: bool[] = each_item()",
        "%2: int32[] = callback(%1, %0, j0)  # line 7",
        "%3: float64[3] = pick(%2, 0)  # line 7",
        "%4: float64[] = sum(%3, 1)  # line 8",
        "return %4",
    ]
    assert graph == Graph(STEPS, (4,))


@pytest.mark.parametrize(
    ("number", "change"),
    [
        (0, {"detail": 1}),
        (2, {"inputs": (0, 0)}),
        (3, {"shape": (4,)}),
        (4, {"inputs": (4,)}),
        (4, {"shape": (3,)}),
    ],
)
def test_the_verifier_names_a_step_that_breaks_its_rule(number, change):
    steps = (*STEPS[:number], STEPS[number]._replace(**change), *STEPS[number + 1 :])
    with pytest.raises(AssertionError, match=f"step {number} is not sound"):
        verify(Graph(steps, (4,)))


def test_what_runs_for_each_item_is_never_shared():
    assert Graph(STEPS, (4,)).steps_on([0]) == {0}
    always = Step("literal", (), (), BOOL, b"\1")
    pure = Graph((STEPS[0], always, *STEPS[2:]), (4,))
    assert pure.steps_on([0]) == set(range(5))
    assert costs.nanoseconds(pure, frozenset([0])) == 0 < costs.nanoseconds(pure)
