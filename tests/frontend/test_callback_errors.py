"""Only the run tells the class of an error from a callback, so no question gets a false answer."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from dasklinalg import eager

X = np.array([1.0, -2, 3])


def _positive(x):
    if x < 0:
        raise KeyError(x)
    return x


positive = np.frompyfunc(_positive, 1, 1)


def asking(question):
    def function(x):
        try:
            return positive(x)
        except LookupError as error:
            return 10.0 if question(error) else 20.0

    return eager.vectorize(function, signature="()->()")


@pytest.mark.parametrize(
    "question",
    [
        lambda e: isinstance(e, LookupError),
        lambda e: issubclass(type(e), (OSError, Exception)),
        lambda e: type(e) is not None,
        lambda e: [f"{type(e).__name__}: {e}, {e.args}"],
    ],
)
def test_what_the_handler_knows_is_answered(question):
    assert_array_equal(asking(question)(X), [1, 10, 3])


@pytest.mark.parametrize(
    "question",
    [
        lambda e: isinstance(e, KeyError),
        lambda e: issubclass(e.__class__, KeyError),
        lambda e: type(e) is KeyError,
        lambda e: type(e) in (KeyError, IndexError),
        lambda e: {KeyError: 1}.get(type(e)),
        lambda e: type(e).__name__ == "KeyError",
        lambda e: hasattr(e, "errno"),
        lambda e: e.__cause__,
        lambda e: e.args[0] < 0,
    ],
)
def test_what_only_the_run_knows_is_refused(question):
    with pytest.raises(TypeError, match="cannot be used"):
        asking(question)(X)


class Forgiving:
    def __init__(self, kind):
        self.kind = kind

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        return kind is not None and issubclass(kind, self.kind)


def test_a_context_manager_is_held_to_the_same():
    def function(x, *, kind):
        found = -1.0
        with Forgiving(kind):
            found = positive(x)
        return found

    vectorized = eager.vectorize(function, signature="()->()")
    assert_array_equal(vectorized(X, kind=Exception), [1, -1, 3])
    with pytest.raises(TypeError, match="The class of an error from a callback"):
        vectorized(X, kind=KeyError)
