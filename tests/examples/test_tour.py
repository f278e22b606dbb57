"""The tour notebook, run in a real kernel."""

import os
import re
from pathlib import Path

import pytest

from tests.platforms import needs_cluster
from tests.runtime.cluster.clusters import PATIENCE

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


@needs_cluster
def test_the_tour_runs_and_shows_what_it_says(monkeypatch):
    # These cannot be imported under Wine 8, which lacks a library that they need.
    import nbformat
    from nbclient import NotebookClient

    notebook = nbformat.read(ROOT / "examples" / "tour.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "commit it without outputs"
    monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
    monkeypatch.delenv("MPLBACKEND", raising=False)

    NotebookClient(notebook, timeout=PATIENCE, startup_timeout=PATIENCE).execute()

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    printed = "".join(output.get("text", "") for output in outputs)
    shown = [output["data"] for output in outputs if "data" in output]
    factors, compiled, refused, backends = (
        data["text/html"] for data in shown if "text/html" in data
    )
    assert "(32, 32, 16, 16)" in factors
    assert "compressed() compiled. It agrees with the plain loop" in compiled
    assert "np.linalg.svd(tile)" in compiled
    assert "digits() did not compile" in refused and "len(str(tile.sum()))" in refused
    assert backends.count("lapack") == 2
    assert sum("image/png" in data for data in shown) == 2
    assert "[ 0  0 -1  0  0  2  0  0]" in printed
    assert any("-1: 'missing data'" in data["text/plain"] for data in shown)
    assert "(5,)" in printed
    assert 0.1 < float(re.search(r"error of a slope: (\S+)", printed)[1]) < 0.14
    assert "The dashboard is at http://127.0.0.1:" in printed
    assert 8 < float(re.search(r"noisy copies are off by (\S+)", printed)[1]) < 9
    assert "bit for bit: True" in printed
