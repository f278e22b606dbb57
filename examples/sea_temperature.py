"""Trend and seasonal cycle of the equatorial sea, by one regression per grid cell.

All 7,776 cells share one design matrix of 54 months by 4 terms. Land has no data and stays NaN.
The record covers only 2006 to 2010, so its trend shows El Niño and La Niña, not the climate.
The p-values take the months as independent. They are not, so the hatching is generous.

The data is the Met Office's OSTIA analysis, from the package iris-sample-data. It contains public
sector information licensed under the UK Open Government Licence.
"""

from pathlib import Path

import iris_sample_data
import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.figure import Figure

import dasklinalg.xarray as dlx

SIGNIFICANT = 0.05


def load() -> xr.DataArray:
    path = Path(iris_sample_data.path, "ostia_monthly.nc")
    kelvin = xr.load_dataset(path, engine="h5netcdf").surface_temperature
    return (kelvin - 273.15).chunk(longitude=108)


def design_matrix(time: xr.DataArray) -> xr.DataArray:
    years = (time - time.mean()) / np.timedelta64(1, "D") / 365.25
    angle = 2 * np.pi * time.dt.dayofyear / 365.25
    terms = {
        "mean": xr.ones_like(years),
        "trend": years,
        "cos": np.cos(angle),
        "sin": np.sin(angle),
    }
    return xr.Dataset(terms).to_dataarray("term")


def fit(temperature: xr.DataArray) -> xr.Dataset:
    """Still lazy. A cell with gaps is fitted to the months that it has."""
    design = design_matrix(temperature.time)
    regression = dlx.regress(design, temperature, dims=("time", "term"))
    maps = regression.params.to_dataset("term")
    return maps.assign(
        trend_p_value=regression.pvalues.sel(term="trend", drop=True),
        amplitude=np.hypot(maps["cos"], maps["sin"]),
        peak=np.arctan2(maps["sin"], maps["cos"]) / (2 * np.pi) % 1 * 12,
    )


def draw(maps: xr.Dataset) -> Figure:
    panels = [
        ("mean", "Mean, °C", "inferno", (20, 30)),
        ("trend", f"Trend, °C per year; hatched where p < {SIGNIFICANT}", "RdBu_r", (-0.4, 0.4)),
        ("amplitude", "Amplitude of the yearly cycle, °C", "viridis", (0, 4)),
        ("peak", "Warmest time of the year", "twilight", (0, 12)),
    ]
    figure = Figure(figsize=(11, 7.5), layout="constrained")
    figure.suptitle("Sea surface temperature, 2006 to 2010 (Met Office OSTIA); land is green")
    for axes, (name, title, colours, limits) in zip(
        figure.subplots(len(panels), sharex=True), panels, strict=True
    ):
        colour_map = colormaps[colours].with_extremes(bad="#c5d3b5")
        mesh = axes.pcolormesh(maps.longitude, maps.latitude, maps[name], cmap=colour_map)
        mesh.set_clim(*limits)
        bar = figure.colorbar(mesh, aspect=8, pad=0.01)
        axes.set(title=title, ylabel="degrees north")
        if name == "trend":
            grid = maps.longitude, maps.latitude, maps.trend_p_value
            axes.contourf(*grid, levels=[0, SIGNIFICANT], colors="none", hatches=["///"])
    bar.set_ticks([0.5, 3.5, 6.5, 9.5], labels=["Jan", "Apr", "Jul", "Oct"])
    axes.set_xlabel("degrees east")
    return figure


def main(path: Path = Path("output/sea_temperature.png")) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draw(fit(load()).compute()).savefig(path, dpi=110)
    print(f"Wrote {path}")


if __name__ == "__main__":
    main()
