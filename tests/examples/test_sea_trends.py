"""The example of trends, from its file to its saved map."""

import numpy as np
import pytest
import xarray as xr

from examples import sea_trends


def test_the_saved_map_is_that_of_the_plain_loop(tmp_path):
    sea_trends.main(tmp_path)
    assert (tmp_path / "sea_trends.png").stat().st_size > 10_000
    maps = xr.load_dataset(tmp_path / "sea_trends.nc", engine="h5netcdf")
    info = maps["info"]
    meanings = dict(zip(info.flag_values, info.flag_meanings.split(), strict=True))
    anomalies = sea_trends.load().compute()
    codes = np.unique(info)
    assert len(codes) == 3
    for code in codes:
        for row, column in np.argwhere(info.values == code)[::500]:
            series = anomalies.isel(latitude=row, longitude=column).values
            cell = maps.isel(latitude=row, longitude=column)
            try:
                expected = sea_trends.trend(series)
            except ValueError as error:
                assert str(error).replace(" ", "_") in meanings[code] and np.isnan(cell.slope)
            else:
                assert code == 0
                assert {name: float(cell[name]) for name in expected} == pytest.approx(expected)
