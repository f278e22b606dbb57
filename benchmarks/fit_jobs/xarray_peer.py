"""`xarray.DataArray.curvefit`."""

import inspect
from collections.abc import Callable
from typing import Any

import xarray as xr

from benchmarks.fit_jobs import Arrays, Curve


def on_block(fit: Curve) -> Callable[[Any, Any], Arrays]:
    _, *names = inspect.signature(fit.model).parameters
    p0 = dict(zip(names, fit.p0, strict=True))

    def run(x: Any, ys: Any) -> Arrays:
        result = xr.DataArray(ys, {"x": x}, ["series", "x"]).curvefit("x", fit.model, p0=p0)
        return result.curvefit_coefficients.values, result.curvefit_covariance.values

    return run
