"""The README's program, run from a file as its reader would."""

import runpy

import dask
import numpy as np
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

from tests.examples.pages import promised_output, python_blocks


def test_the_program_prints_what_it_says_and_gives_what_a_plain_loop_gives(tmp_path, capsys):
    program = "\n".join(python_blocks("README.md"))
    script = tmp_path / "first.py"
    script.write_text(program, encoding="utf-8")

    names = runpy.run_path(str(script))

    assert capsys.readouterr().out.splitlines() == promised_output(program)
    wanted = ["a", "U", "S", "Vh", "lu", "pivots", "det", "L"]
    a, U, S, Vh, lu, pivots, det, L = dask.compute(*(names[name][:20] for name in wanted))
    assert_allclose(U * S[:, None] @ Vh, a, atol=1e-12)
    assert_allclose(det, np.linalg.det(a), atol=1e-12)
    assert np.isnan(L[1]).all()
    for i in 0, *range(2, 20):
        assert_allclose(L[i], np.linalg.cholesky(a[i]), atol=1e-12)
        expected_lu, expected_pivots = scipy.linalg.lu_factor(a[i])
        assert_allclose(lu[i], expected_lu, atol=1e-12)
        assert_array_equal(pivots[i], expected_pivots)

    pixels = names["scenes"][0, :20].compute()
    plain = names["geometric_median"].__wrapped__
    assert_allclose(names["composite"][0, :20], [plain(x) for x in pixels], atol=1e-6)
