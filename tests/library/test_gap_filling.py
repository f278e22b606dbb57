"""``np.interp`` with points that are selected from the very values that it is asked for."""

import numpy as np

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
