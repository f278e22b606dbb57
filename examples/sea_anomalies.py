"""El Niño and La Niña, by one Kalman filter and smoother per grid cell.

The function is the textbook's, loops and all, and runs as it stands on a single series. Its state
is a level that wanders and a yearly cycle. The level, less its mean, is the anomaly.

The data is that of `sea_temperature.py`: the Met Office's OSTIA analysis, which contains public
sector information licensed under the UK Open Government Licence.
"""

from pathlib import Path

import iris_sample_data
import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.figure import Figure

import dasklinalg.xarray as dlx

MONTH = 2 * np.pi / 12
#: From one month to the next, the level stays and the cycle turns.
F = np.array([[1, 0, 0], [0, np.cos(MONTH), np.sin(MONTH)], [0, -np.sin(MONTH), np.cos(MONTH)]])
H = np.array([1.0, 1.0, 0.0])
#: Variances in K²: of a month's change in the state, and of a measurement.
Q, R = np.diag([0.05, 1e-4, 1e-4]), 0.15


def decompose(series: np.ndarray) -> dict[str, np.ndarray]:
    if np.isnan(series).all():  # land
        return {"anomaly": np.full(len(series), np.nan), "amplitude": np.nan}

    x, p = np.array([np.nanmean(series), 0.0, 0.0]), 10 * np.eye(3)
    states, covariances = [], []
    for seen in series:
        x, p = F @ x, F @ p @ F.T + Q
        if not np.isnan(seen):
            gain = p @ H / (H @ p @ H + R)
            x = x + gain * (seen - H @ x)
            p = p - np.outer(gain, H @ p)
        states.append(x)
        covariances.append(p)

    smooth = np.array(states)
    for t in range(len(series) - 2, -1, -1):
        p = covariances[t]
        gain = np.linalg.solve(F @ p @ F.T + Q, F @ p).T
        smooth[t] += gain @ (smooth[t + 1] - F @ smooth[t])
    level, cycle = smooth[:, 0], smooth[:, 1:]
    return {"anomaly": level - level.mean(), "amplitude": np.linalg.norm(cycle, axis=1).mean()}


decompose_everywhere = dlx.vectorize(decompose, signature="(time)->(time),()")


def load() -> xr.DataArray:
    path = Path(iris_sample_data.path, "ostia_monthly.nc")
    return xr.load_dataset(path, engine="h5netcdf").surface_temperature.chunk(longitude=108)


def draw(maps: xr.Dataset) -> Figure:
    figure = Figure(figsize=(10, 6), layout="constrained")
    figure.suptitle("Sea surface temperature (Met Office OSTIA); land is green")
    top, bottom = figure.subplots(2, sharex=True, height_ratios=[3, 1])
    equator = maps.anomaly.sel(latitude=0, method="nearest").transpose("time", "longitude")
    panels = [
        (top, maps.time, equator, "RdBu_r", (-2, 2), "Anomaly along the equator, K"),
        (bottom, maps.latitude, maps.amplitude, "viridis", (0, 4), "Amplitude of the year, K"),
    ]
    for axes, rows, values, colours, limits, title in panels:
        colour_map = colormaps[colours].with_extremes(bad="#c5d3b5")
        mesh = axes.pcolormesh(maps.longitude, rows, values, cmap=colour_map, clim=limits)
        figure.colorbar(mesh, aspect=8 if axes is bottom else 24, pad=0.01)
        axes.set_title(title)
    bottom.set(xlabel="degrees east", ylabel="degrees north")
    return figure


def main(path: Path = Path("output/sea_anomalies.png")) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draw(decompose_everywhere(load()).compute()).savefig(path, dpi=90)
    print(f"Wrote {path}")


if __name__ == "__main__":
    main()
