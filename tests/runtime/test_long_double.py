"""Where longdouble equals float64, NumPy's cache of limits mixes the two up."""

from tests.runtime.cluster.interpreters import run_interpreter

PROGRAM = """
import numpy as np
np.finfo(np.longdouble)
from dasklinalg import eager
np.testing.assert_allclose(eager.expm(np.eye(2), backend="lapack"), np.e * np.eye(2))
print(np.finfo(np.float64).eps.dtype.char)
"""


def test_a_program_may_ask_for_the_limits_of_longdouble_first():
    assert run_interpreter("-c", PROGRAM) == "d\n"
