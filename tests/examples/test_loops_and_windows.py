"""The two examples of a user's own function."""

import numpy as np
from matplotlib.image import imread

from examples import sea_anomalies, stereo_depth


def test_the_smoother_agrees_with_its_plain_self_and_finds_el_nino(tmp_path):
    temperature = sea_anomalies.load()
    maps = sea_anomalies.decompose_everywhere(temperature).compute()

    np.testing.assert_array_equal(maps.amplitude.isnull(), temperature.isnull().all("time"))
    place = {"latitude": 0, "longitude": 220, "method": "nearest"}
    plain = sea_anomalies.decompose(temperature.sel(**place).values)
    anomaly = maps.anomaly.sel(**place)
    np.testing.assert_allclose(anomaly, plain["anomaly"], atol=1e-4)
    assert anomaly.sel(time="2009-12").item() > 1 > -1 > anomaly.sel(time="2007-12").item()
    sea_anomalies.main(tmp_path / "anomalies.png")
    assert imread(tmp_path / "anomalies.png").std() > 0.1


def test_the_disparities_are_those_that_were_measured(tmp_path):
    errors = stereo_depth.main(tmp_path / "depth.png")

    assert errors.size > 300_000
    assert np.median(errors) < 0.25
    assert imread(tmp_path / "depth.png").std() > 0.1
