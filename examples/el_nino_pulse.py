"""The El Niño of 2009-10 as a pulse of warmth, by one nonlinear fit per grid cell.

It was highest in the central Pacific, around the new year, and the Indian Ocean and the Atlantic
followed months later. In Lake Victoria, where the analysis repeats one year, the height stops at
its bound of zero. Such a pulse has no date and no width, and `pcov` says so with Inf.

The data is that of `sea_temperature.py`: the Met Office's OSTIA analysis, which contains public
sector information licensed under the UK Open Government Licence.
"""

from pathlib import Path

import iris_sample_data
import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

import dasklinalg.xarray as dlx

#: The height is in K, and the others are in months, counted from the start of 2010.
GUESS = {"height": 1, "peak": 0, "width": 3}
BOUNDS = {"height": (0, 5), "peak": (-8, 8), "width": (1, 8)}
OUTCOMES = {"converged": "#dbe9f6", "missing": "#c5d3b5", "failed": "red", "not determined": "k"}


def pulse(month: np.ndarray, height: float, peak: float, width: float) -> np.ndarray:
    return height * np.exp(-0.5 * ((month - peak) / width) ** 2)


def load() -> xr.DataArray:
    """From April 2009 on, how much warmer each month was than its mean of 2006 to 2010."""
    path = Path(iris_sample_data.path, "ostia_monthly.nc")
    months = xr.load_dataset(path, engine="h5netcdf").surface_temperature.groupby("time.month")
    anomaly = (months - months.mean()).sel(time=slice("2009-04", None))
    month = 12 * (anomaly.time.dt.year - 2010) + anomaly.time.dt.month - 0.5
    return anomaly.assign_coords(month=month).chunk(longitude=108)


def fit(anomaly: xr.DataArray) -> xr.Dataset:
    """A map of each parameter, and one of places in `OUTCOMES`."""
    (popt, pcov), info = dlx.curve_fit(
        pulse, "month", anomaly, "time", p0=GUESS, bounds=BOUNDS, return_info=True
    )
    is_undetermined = np.isinf(pcov).any(["cov_i", "cov_j"])
    outcome = 1 * (info < 0) + 2 * (info > 0) + 3 * is_undetermined
    return popt.to_dataset("param").assign(outcome=outcome)


def draw(maps: xr.Dataset) -> Figure:
    figure = Figure(figsize=(10, 6.5), layout="constrained")
    figure.suptitle("The warm pulse of 2009-10 at the sea surface (Met Office OSTIA)")
    *upper, bottom = figure.subplots(4, sharex=True)
    is_determined = maps.outcome == 0
    panels = [
        (maps.height, "inferno", (0, 2.5), "Height, K"),
        (maps.peak.where(is_determined), "RdBu_r", BOUNDS["peak"], "Peak, months into 2010"),
        (maps.width.where(is_determined), "viridis", BOUNDS["width"], "Width, months"),
    ]
    for axes, (values, colours, limits, title) in zip(upper, panels, strict=True):
        colour_map = colormaps[colours].with_extremes(bad=OUTCOMES["missing"])
        mesh = axes.pcolormesh(maps.longitude, maps.latitude, values, cmap=colour_map, clim=limits)
        figure.colorbar(mesh, aspect=8, pad=0.01)
        axes.set(title=title, ylabel="degrees north")

    colour_map = ListedColormap(list(OUTCOMES.values()))
    mesh = bottom.pcolormesh(
        maps.longitude, maps.latitude, maps.outcome, cmap=colour_map, clim=(-0.5, 3.5)
    )
    labels = [f"{name}: {int((maps.outcome == i).sum()):,}" for i, name in enumerate(OUTCOMES)]
    figure.colorbar(mesh, aspect=8, pad=0.01).set_ticks(range(4), labels=labels)
    bottom.set(title="What happened to each series", xlabel="degrees east", ylabel="degrees north")
    return figure


def main(path: Path = Path("output/el_nino_pulse.png")) -> xr.Dataset:
    maps = fit(load()).compute()
    path.parent.mkdir(parents=True, exist_ok=True)
    draw(maps).savefig(path, dpi=90)
    print(f"Wrote {path}")
    return maps


if __name__ == "__main__":
    main()
