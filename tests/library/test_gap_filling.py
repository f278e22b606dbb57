"""``np.interp`` with points that are selected from the very values that it is asked for."""

import numpy as np
import pytest

from tests.frontend.oracle import assert_as_numpy, draw


def test_gaps_are_filled_whatever_the_order_of_the_times(backend):
    def filled(y, t, shift):
        good = ~np.isnan(y)
        return np.interp(t + shift, t[good], y[good], left=-9.0)

    y, t, shift = draw((12, 15), "f8"), np.tile(np.arange(15.0), (12, 1)), np.zeros(12)
    y[draw(y.shape, "f8", seed=1) > 0.3] = np.nan
    y[0, :3] = y[1, -3:] = y[2, 1:] = np.nan
    y[2, 0], y[5:8, 4:7] = 1, [1, 2, 3]
    t[5, 5], t[6, 5], t[7, 5], shift[8] = t[5, 4], 40, np.nan, 0.5
    assert_as_numpy(filled, y, t, shift, backend=backend)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("length", "dtype"), [(2, "f4"), (30, "c16")])
def test_only_the_selected_values_count(length, dtype, backend):
    def filled(y, t, chance):
        good = chance > 0
        # The last call has the values side by side, and not in the places of their points.
        return (
            np.interp(t, t[good], y[good]),
            np.interp(t, t[good], y[good], -9.0, y[0]),
            np.interp(t, t[good], y[: good.sum()]),
        )

    y, chance = draw((12, length), dtype), draw((12, length), "f8", seed=1)
    t = (abs(draw(y.shape, "f8", seed=2)) + 0.1).cumsum(1)
    chance[0], chance[1:3], chance[3:, 1] = 1, -1, 1
    chance[1, 0] = chance[2, -1] = 1
    y[3, 1], y[4, 1], y[5], y[6, ::2] = np.nan, np.inf, -np.inf, np.nan
    t[7, 0], t[8, -1] = -np.inf, np.inf
    assert_as_numpy(filled, y, t, chance, backend=backend)
