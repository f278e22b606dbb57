"""Where the equatorial sea has warmed or cooled, from a netCDF file to a saved map.

Each cell's series is smoothed by a banded solve, and then tested for a trend with Kendall's tau.
The function is the one that you would write for a single series with SciPy. A cell that cannot
be tested raises, and the lower map shows why. The record covers only 2006 to 2010, so its trends
are not those of the climate. In the Pacific, El Niño and La Niña each last so long that the record
holds too few independent values for any test.

The data is the Met Office's OSTIA analysis, from the package iris-sample-data. It contains public
sector information licensed under the UK Open Government Licence.
"""

from pathlib import Path

import iris_sample_data
import numpy as np
import xarray as xr
from matplotlib.colors import BoundaryNorm, ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from scipy import linalg, stats

import dasklinalg.xarray as dlx

SIGNIFICANT = 0.05
STIFFNESS = 0.5
FEWEST_MONTHS, FEWEST_INDEPENDENT = 24, 3

_SLOPES, _P_VALUES = Normalize(-0.4, 0.4), BoundaryNorm([0, 0.01, SIGNIFICANT, 0.1, 0.5, 1], 256)


def load() -> xr.DataArray:
    """The departures from each calendar month's mean."""
    path = Path(iris_sample_data.path, "ostia_monthly.nc")
    by_month = xr.load_dataset(path, engine="h5netcdf").surface_temperature.groupby("time.month")
    return (by_month - by_month.mean()).drop_vars("month").chunk(longitude=108)


def smoothed(series: np.ndarray) -> np.ndarray:
    """Whittaker's smoother, which also bridges gaps. It penalizes second differences."""
    has_data = np.isfinite(series)
    differences = np.diff(np.eye(len(series)), 2, axis=0)
    penalty = STIFFNESS * differences.T @ differences
    bands = np.array([np.pad(np.diagonal(penalty, -k), (0, k)) for k in range(3)])
    bands[0] += has_data
    return linalg.solveh_banded(bands, np.where(has_data, series, 0), lower=True)


def trend(series: np.ndarray) -> dict[str, float]:
    if np.isfinite(series).sum() < FEWEST_MONTHS:
        raise ValueError("no sea")
    years, curve = np.arange(len(series)) / 12, smoothed(series)
    line, test = stats.theilslopes(curve, years), stats.kendalltau(years, curve)
    # Neighbouring months are alike, and more so after smoothing. Yue and Wang's correction
    # counts only as many values as are independent.
    rest = curve - line.slope * years
    memory = max(stats.pearsonr(rest[:-1], rest[1:]).statistic, 0)
    share = (1 - memory) / (1 + memory)
    if share * len(series) < FEWEST_INDEPENDENT:
        raise ValueError("too few independent values")
    score = stats.norm.isf(test.pvalue / 2) * np.sqrt(share)
    return {"slope": line.slope, "p_value": 2 * stats.norm.sf(score)}


def analyse(anomalies: xr.DataArray) -> xr.Dataset:
    """Still lazy. The variable ``info`` has a code for each cause of failure."""
    maps, info = dlx.vectorize(trend, signature="(time)->(),()")(anomalies, return_info=True)
    return maps.assign(info=info)


def draw(maps: xr.Dataset) -> Figure:
    figure = Figure(figsize=(11, 6), layout="constrained")
    figure.suptitle("Trends of the sea surface temperature, 2006 to 2010 (Met Office OSTIA)")
    slopes, p_values, causes = figure.subplots(3, sharex=True)
    grid = maps.longitude, maps.latitude
    for axes, values, title, style in (
        (slopes, maps.slope, "Theil-Sen slope, °C per year", {"cmap": "RdBu_r", "norm": _SLOPES}),
        (p_values, maps.p_value, "p-value of the trend", {"cmap": "magma", "norm": _P_VALUES}),
    ):
        figure.colorbar(axes.pcolormesh(*grid, values, **style), aspect=8, pad=0.01)
        axes.set(title=title, ylabel="degrees north", facecolor="lightgrey")

    # The file itself says what its codes mean.
    info = maps["info"]
    meanings = dict(zip(info.flag_values, info.flag_meanings.split(), strict=True))
    codes, which = np.unique(info, return_inverse=True)
    colours = ListedColormap(["white", "#c5d3b5", "#e69f00", "#cc79a7"][: len(codes)])
    causes.pcolormesh(*grid, which.reshape(info.shape), cmap=colours)
    legend = [
        Patch(facecolor=colours(i), edgecolor="grey", label=meanings[code].replace("_", " "))
        for i, code in enumerate(codes)
    ]
    figure.legend(handles=legend, loc="outside lower center", ncols=len(legend), frameon=False)
    causes.set(title="Why a cell has no result", ylabel="degrees north", xlabel="degrees east")
    return figure


def main(folder: Path = Path("output")) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    saved, picture = folder / "sea_trends.nc", folder / "sea_trends.png"
    analyse(load()).to_netcdf(saved, engine="h5netcdf")
    maps = xr.load_dataset(saved, engine="h5netcdf")
    draw(maps).savefig(picture, dpi=110)
    tested, significant = int(maps.p_value.count()), int((maps.p_value < SIGNIFICANT).sum())
    print(f"{significant} of {tested} tested cells have a trend. Wrote {saved} and {picture}")


if __name__ == "__main__":
    main()
