"""The README's program, run from a file as its reader would."""

import re
import runpy
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

README = Path(__file__).parents[2] / "README.md"


def test_the_program_gives_what_a_plain_loop_gives(tmp_path, capsys):
    blocks = re.findall(r"```python\n(.*?)```", README.read_text(encoding="utf-8"), re.DOTALL)
    script = tmp_path / "first.py"
    script.write_text("\n".join(blocks), encoding="utf-8")

    names = runpy.run_path(str(script))

    assert f"# {capsys.readouterr().out}" in blocks[0]
    pixels = names["scenes"][0, :20].compute()
    plain = names["geometric_median"].__wrapped__
    assert_allclose(names["composite"][0, :20], [plain(x) for x in pixels], atol=1e-6)
    assert_allclose(names["S"][0, :20], np.linalg.svdvals(pixels[:, :6]), atol=1e-13)
    assert_allclose(names["inverse"][0, :20], np.linalg.inv(pixels[:, :6]), rtol=1e-6, atol=1e-9)
    assert_array_equal(names["info"][0, :20], 0)
