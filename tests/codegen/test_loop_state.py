"""An array of a loop's state is replaced where it lies, unless what replaces it reads the state."""

import pytest

from tests.frontend.oracle import assert_as_numpy, draw


@pytest.mark.parametrize("length", [12, 90])
def test_arrays_that_are_kept_exchanged_or_reversed_by_some_items(length, backend):
    def function(xs):
        last, before, turned, t = xs[0], xs[1], xs[2], 0
        while t < len(xs) and xs[t, 1] < 1.5:
            if xs[t, 0] > 0:
                last, before = 2 * xs[t], last
            elif xs[t, 2] > 0:
                turned = turned[::-1]
            t += 1
        return last, before, turned

    assert_as_numpy(function, draw((11, 30, length), "f8"), backend=backend)
