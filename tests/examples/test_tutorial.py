"""The scripts of the tutorial and of the guide to clusters, run as their reader would."""

import os
import runpy
import subprocess
import sys

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from tests.examples.pages import ROOT, promised_output, python_blocks
from tests.platforms import needs_cluster
from tests.runtime.cluster.clusters import PATIENCE

*LAPTOP_BLOCKS, CLUSTER_SCRIPT = python_blocks("docs/tutorial.md")
LAPTOP_SCRIPT = "\n".join(LAPTOP_BLOCKS)


def output_of(program, script):
    script.write_text(program, encoding="utf-8")
    paths = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        [sys.executable, script.name],
        cwd=script.parent,
        env=os.environ | {"PYTHONPATH": paths, "MPLBACKEND": "agg"},
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def laptop(tmp_path_factory):
    """The folder in which the first part has run, and what that has printed."""
    folder = tmp_path_factory.mktemp("laptop")
    return folder, output_of(LAPTOP_SCRIPT, folder / "trends.py")


def test_the_tutorial_prints_what_it_says_and_saves_the_map_of_a_plain_loop(laptop, tmp_path):
    folder, printed = laptop
    assert printed.splitlines() == promised_output(LAPTOP_SCRIPT)
    assert (folder / "trends.png").stat().st_size > 10_000

    script = tmp_path / "plain.py"
    script.write_text("\n".join(LAPTOP_BLOCKS[:2]), encoding="utf-8")
    names = runpy.run_path(str(script))
    equator = xr.load_dataset(folder / "trends.nc", engine="h5netcdf").isel(latitude=9)
    info = equator["info"]
    meanings = dict(zip(info.flag_values, info.flag_meanings.split(), strict=True))
    assert 0 < np.count_nonzero(info) < info.size
    for column, series in enumerate(names["temperature"].isel(latitude=9).values.T):
        cell = equator.isel(longitude=column)
        if code := int(cell["info"]):
            assert "too_little_data" in meanings[code] and np.isnan(cell.slope)
            with pytest.raises(ValueError, match="too little data"):
                names["trend"](series)
        else:
            expected = names["trend"](series)
            assert {name: float(cell[name]) for name in expected} == pytest.approx(expected)


@needs_cluster
def test_the_tutorial_saves_the_same_maps_on_a_cluster(laptop, tmp_path):
    output_of(CLUSTER_SCRIPT, tmp_path / "trends_on_cluster.py")

    alone = xr.load_dataset(laptop[0] / "trends.nc", engine="h5netcdf")
    together = xr.load_dataset(tmp_path / "trends_on_cluster.nc", engine="h5netcdf")
    # A code holds the number of its line, which differs between the two scripts.
    xr.testing.assert_equal(*(x.assign(info=x["info"] > 0) for x in (alone, together)))


@needs_cluster
def test_the_guide_to_clusters_saves_the_singular_values(tmp_path):
    program, _for_a_gpu = python_blocks("docs/guides/scale-out.md")

    printed = output_of(program, tmp_path / "job.py")

    assert printed.count("lapack") == 2
    a = da.random.default_rng(0).random((1_000_000, 4, 4), chunks=(250_000, 4, 4))
    saved = da.from_zarr(tmp_path / "singular_values.zarr")
    assert_allclose(saved[::9973], np.linalg.svdvals(a[::9973].compute()), atol=1e-13)
