"""The regression per grid cell."""

import numpy as np
from matplotlib.image import imread
from statsmodels.regression.linear_model import OLS

from examples import sea_temperature


def test_land_stays_nan_and_the_sea_agrees_with_numpy():
    temperature = sea_temperature.load()
    maps = sea_temperature.fit(temperature).compute()

    land = temperature.isnull().all("time").values
    assert land.sum() == 2055
    assert all(np.array_equal(np.isnan(field), land) for field in maps.values())
    design = sea_temperature.design_matrix(temperature.time)
    expected = np.linalg.lstsq(design.T.values, temperature.values[:, ~land])[0]
    for term, row in zip(design.term.values, expected, strict=True):
        np.testing.assert_allclose(maps[term].values[~land], row, atol=1e-10)
    # The cold tongue off Peru has a strong cycle, and is warmest around March.
    tongue = maps.sel(latitude=-3, longitude=270, method="nearest")
    assert tongue.amplitude > 2
    assert 2 < tongue.peak < 3.5
    series = temperature.sel(latitude=-3, longitude=270, method="nearest").values
    p_value = OLS(series.astype(float), design.T.values).fit().pvalues[1]
    np.testing.assert_allclose(tongue.trend_p_value, p_value)


def test_a_cell_with_gaps_is_fitted_to_the_months_it_has():
    series = sea_temperature.load().isel(latitude=9, longitude=200)
    kept = series.time.dt.month != 6

    fitted = sea_temperature.fit(series.where(kept))

    design = sea_temperature.design_matrix(series.time).T.values
    expected = np.linalg.lstsq(design[kept], series.values[kept])[0]
    np.testing.assert_allclose([fitted["mean"], fitted["trend"]], expected[:2], atol=1e-10)


def test_the_figure_is_written(tmp_path):
    sea_temperature.main(tmp_path / "sea.png")
    assert imread(tmp_path / "sea.png").std() > 0.1
