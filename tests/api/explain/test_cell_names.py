"""Messages name the cell of a notebook, and not the temporary file that stands for it."""

import nbformat
import pytest
from nbclient import NotebookClient

from dasklinalg._frontend.tracers.refusals import quoted
from dasklinalg._ir.graph import Line
from tests.runtime.cluster.clusters import PATIENCE

CELLS = (
    "import numpy as np, dasklinalg as dl\nX = np.array([[1.0, 2.0], [-1.0, 2.0]])",
    "def helper(x):\n    return np.sort(x).sum()",
    "@dl.vectorize(signature='(n)->()')\ndef f(x):\n    if x[0] < 0:\n"
    "        raise ValueError('negative')\n    return helper(x)",
    "try:\n    f(X).compute()\nexcept dl.BatchError as error:\n    print(error)",
    "print(dl.explain(f, X, on_error='nan'))",
)


def test_errors_and_reports_name_the_cell(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(x) for x in CELLS])
    NotebookClient(notebook, timeout=PATIENCE, startup_timeout=PATIENCE).execute()
    error, report = ("".join(x.text for x in cell.outputs) for cell in notebook.cells[-2:])
    assert "Cell In[3], line 4\n    raise ValueError('negative')" in error
    assert "Cell In[2]:2" in report
    assert "ipykernel_" not in error + report


@pytest.mark.parametrize(
    ("file", "place"),
    [
        ("/tmp/ipykernel_123/456.py", "A notebook cell"),
        (r"C:\Temp\ipykernel_123\456.py", "A notebook cell"),
        ("/jobs/456.py", 'File "/jobs/456.py"'),
    ],
)
def test_a_worker_recognizes_a_cell_by_its_file(file, place):
    assert quoted(Line(file, 4)) == f"\n  {place}, line 4"
