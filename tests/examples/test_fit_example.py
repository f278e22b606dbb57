"""The example of a nonlinear fit per grid cell."""

import numpy as np
import pytest
import scipy.optimize
from matplotlib.image import imread

from examples import el_nino_pulse
from examples.el_nino_pulse import BOUNDS, GUESS, OUTCOMES, pulse


@pytest.fixture(scope="module")
def picture(tmp_path_factory):
    return tmp_path_factory.mktemp("el_nino") / "pulse.png"


@pytest.fixture(scope="module")
def maps(picture):
    return el_nino_pulse.main(picture)


@pytest.fixture(scope="module")
def anomaly():
    return el_nino_pulse.load().compute()


@pytest.mark.slow
def test_the_central_pacific_warms_most_and_the_other_oceans_follow(maps, picture):
    pacific, indian, atlantic = (
        maps.sel(longitude=slice(*span)).median() for span in [(190, 240), (65, 90), (320, 340)]
    )

    assert 180 < maps.height.max("latitude").idxmax() < 210
    assert pacific.height > 1.3 > 1 > max(indian.height, atlantic.height)
    assert -2 < pacific.peak < 1
    assert min(indian.peak, atlantic.peak) > pacific.peak + 2
    assert imread(picture).std() > 0.1


def test_land_is_missing_and_a_pulse_of_no_height_is_not_determined(maps, anomaly):
    where = {name: maps.outcome.values == i for i, name in enumerate(OUTCOMES)}

    np.testing.assert_array_equal(where["missing"], anomaly.isnull().all("time"))
    assert where["converged"].sum() > 0.9 * (~where["missing"]).sum()
    assert where["failed"].sum() < 10
    assert where["not determined"].any()
    assert maps.height.values[where["not determined"]].max() < 1e-6


@pytest.mark.parametrize("longitude", [80, 180, 200, 230, 330])
def test_the_parameters_are_those_of_scipy(maps, anomaly, longitude):
    place = {"latitude": 0, "longitude": longitude, "method": "nearest"}
    series = anomaly.sel(**place)
    bounds = np.transpose([BOUNDS[name] for name in GUESS])
    expected, _ = scipy.optimize.curve_fit(
        pulse, series.month.values, series.values, list(GUESS.values()), bounds=bounds, ftol=1e-13
    )

    np.testing.assert_allclose(maps[list(GUESS)].sel(**place).to_dataarray(), expected, atol=2e-3)
